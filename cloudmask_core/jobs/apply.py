"""`apply`: a scene with its contaminated pixels as nodata."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import tiles
from cloudmask_core.io.output import TILE, Outputs, create_raster, on_disk
from cloudmask_core.io.staging import staging_folder
from cloudmask_core.io.stream import part_of
from cloudmask_core.jobs.predict import predict
from cloudmask_core.labels.flagging import Flagger
from cloudmask_core.labels.opening import open_mask
from cloudmask_core.masks.groupings import FLAG, GROUPINGS
from cloudmask_core.masks.legends import NONE
from cloudmask_core.models.recipes import chosen_bands
from cloudmask_core.options import Apply, ModelOptions
from cloudmask_core.scene.copying import SceneCopy
from cloudmask_core.scene.metadata import MASKED_TAG

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyResult:
    """Shares of the scene's valid pixels: those masked, and those that the mask has no word on."""

    output: str
    masked_percent: float
    uncovered_percent: float


@job(Apply)
def apply(options: Apply) -> ApplyResult:
    """Copy a scene's values, names, type, scale and offset, less what a mask flags or leaves out.

    A product's bands, or those of `use_bands`, are joined on the grid of the finest. No value is
    converted: the scale and offset that `predict` would use are recorded as the output's tags.
    """
    if options.mask is not None:
        if options.model or options.min_area or options.sensitivity != ModelOptions().sensitivity:
            raise CloudmaskError(
                f"With {spell('mask')}, no mask is made: leave out {spell('model')}, "
                f"{spell('sensitivity')} and {spell('min_area')}."
            )
        return _copied(options, options.mask)
    if options.legend:
        raise CloudmaskError(f"{spell('legend')} needs {spell('mask')}.")
    with staging_folder(on_disk(options.output).parent) as folder:
        masking = options.but(buffer=0, progress=part_of(options.progress, 0, 0.3))
        mask = predict(options.scene, folder / "mask.tif", **masking.values_for(ModelOptions))
        return _copied(options.but(progress=part_of(options.progress, 0.3, 0.7)), mask.output)


def _copied(options: Apply, mask: PathName) -> ApplyResult:
    wanted = chosen_bands(options.use_bands) if options.use_bands else ()
    group = GROUPINGS[options.grouping]
    with (
        SceneCopy(options.scene, wanted, options) as stored,
        open_mask(mask, options.legend, options) as reader,
        Outputs([*stored.files, mask, *reader.files, options.model]) as outputs,
    ):
        grid, flagger = stored.grid, Flagger(stored.grid, group, options.buffer)
        reader.place_on(grid, stored.name)
        flagger.announce(reader)
        path = outputs.add_raster(options.output)
        names, scales, offsets, units, tags = zip(*stored.bands, strict=True)
        about = stored.tags | {MASKED_TAG: f"{group.flagged}, from {reader.name}"}
        predictor = 3 if stored.dtype.kind == "f" else 2
        counts = np.zeros(3, np.int64)  # valid in the scene; of those, flagged and uncovered
        with create_raster(
            path, grid, names, stored.dtype.name, stored.nodata, about, predictor=predictor
        ) as file:
            file.scales, file.offsets, file.units = scales, offsets, units
            for index, own in enumerate(tags, 1):
                file.update_tags(index, **own)
            for strip in flagger.strips:
                meanings = flagger.read(partial(reader.read_on, majority=True), strip)
                for part in tiles(strip, TILE, grid.width):
                    values, valid = stored.read(*part.toranges()[0])
                    here = meanings[part.row_off - strip.row_off :][: part.height]
                    flagged, uncovered = (here & FLAG).view(bool), here == NONE
                    counts += [
                        np.count_nonzero(valid & kind) for kind in (True, flagged, uncovered)
                    ]
                    np.copyto(values, stored.nodata, "unsafe", where=flagged | uncovered | ~valid)
                    file.write(values, window=part)
                    options.progress((part.row_off + part.height) / grid.height)
        if counts[0] == counts[2]:
            raise CloudmaskError(f"{reader.name} and {stored.name} share no valid pixel.")
    _, masked, left_out = (100 * counts / counts[0]).round(3).tolist()
    if left_out >= 1:
        log.warning(
            "The mask has no class for %.1f %% of the scene, which is nodata too.", left_out
        )
    return ApplyResult(outputs.final(path), masked, left_out)
