"""`apply`: a scene with its contaminated pixels as nodata."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cloudmask_core import choices
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.jobs.flagging import Flagger
from cloudmask_core.jobs.opening import MaskOptions, open_mask
from cloudmask_core.jobs.recipes import chosen_bands
from cloudmask_core.masks.groupings import FLAG, parse_grouping
from cloudmask_core.masks.legends import NONE
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.gdal import gdal_settings
from cloudmask_core.raster.grid import tiles
from cloudmask_core.raster.output import TILE, Outputs, create_raster
from cloudmask_core.raster.stream import Progress, no_progress, thread_count
from cloudmask_core.scene.clues import MASKED_TAG
from cloudmask_core.scene.copying import SceneCopy
from cloudmask_core.scene.finding import SceneName
from cloudmask_core.scene.scene import SceneOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ApplyResult:
    """Shares of the scene's valid pixels: those masked, and those that the mask has no word on."""

    output: str
    masked_percent: float
    uncovered_percent: float


def apply(
    scene: SceneName,
    output: PathName,
    *,
    mask: PathName,
    legend: str | None = None,
    grouping: str = choices.GROUPINGS[0],
    buffer: float = 0,
    scl_dark: str = choices.SCL_DARK[0],
    scl_unclassified: str = choices.SCL_UNCLASSIFIED[0],
    use_bands: str | Sequence[str] | None = None,
    bands: str | Sequence[str] | None = None,
    offset: str | int = "auto",
    scale: float | None = None,
    level: str = "auto",
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> ApplyResult:
    """Copy a scene's values, names, type, scale and offset, less what a mask flags or leaves out.

    A product's bands, or those of `use_bands`, are joined on the grid of the finest. No value is
    converted: the scale and offset that `predict` would use are recorded as the output's tags.
    """
    options, threads = SceneOptions(bands, offset, level, pixel_size, scale), thread_count(threads)
    mask_options, group = (
        MaskOptions(scl_dark, scl_unclassified, pixel_size),
        parse_grouping(grouping),
    )
    with (
        gdal_settings(threads),
        SceneCopy(scene, use_bands and chosen_bands(use_bands), options) as copy,
        open_mask(mask, legend, mask_options) as reader,
        Outputs([*copy.stored.files, mask, *reader.files]) as outputs,
    ):
        stored = copy.stored
        grid, flagger = stored.grid, Flagger(stored.grid, group, buffer)
        reader.place_on(grid, stored.name)
        flagger.announce(reader)
        path = outputs.add_raster(output)
        names, scales, offsets, units = (
            [band[key] for band in stored.bands] for key in ("name", "scale", "offset", "unit")
        )
        about = stored.tags | {MASKED_TAG: f"{group.flagged}, from {reader.name}"}
        predictor = 3 if stored.dtype.kind == "f" else 2
        counts = np.zeros(3, np.int64)  # valid in the scene; of those, flagged and uncovered
        with create_raster(
            path, grid, names, stored.dtype.name, stored.nodata, about, predictor=predictor
        ) as file:
            file.scales, file.offsets, file.units = scales, offsets, units
            for index, own in enumerate(stored.bands, 1):
                file.update_tags(index, **own["tags"])
            for strip in flagger.strips:
                meanings = flagger.read(partial(reader.read_on, majority=True), strip)
                for part in tiles(strip, TILE, grid.width):
                    values, valid = copy.read(*part.toranges()[0])
                    here = meanings[part.row_off - strip.row_off :][: part.height]
                    flagged, uncovered = (here & FLAG).view(bool), here == NONE
                    counts += [
                        np.count_nonzero(valid & kind) for kind in (True, flagged, uncovered)
                    ]
                    np.copyto(values, stored.nodata, "unsafe", where=flagged | uncovered | ~valid)
                    file.write(values, window=part)
                    progress((part.row_off + part.height) / grid.height)
        copy.check_for_seams()
        if counts[0] == counts[2]:
            raise CloudmaskError(f"{reader.name} and {stored.name} share no valid pixel.")
    _, masked, left_out = (100 * counts / counts[0]).round(3).tolist()
    if left_out >= 1:
        log.warning(
            "The mask has no class for %.1f %% of the scene, which is nodata too.", left_out
        )
    return ApplyResult(outputs.final(path), masked, left_out)
