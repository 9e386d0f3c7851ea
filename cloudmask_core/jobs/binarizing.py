"""`binarize`: any mask to 0 clear, 1 contaminated and 255 nodata."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cloudmask_core import choices
from cloudmask_core.choices import LEGEND_TAG
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.jobs.flagging import Flagger
from cloudmask_core.jobs.opening import MaskOptions, open_mask
from cloudmask_core.masks.groupings import FLAG, parse_grouping
from cloudmask_core.masks.legends import NONE
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.gdal import gdal_settings
from cloudmask_core.raster.output import Classes, Outputs, create_class_raster
from cloudmask_core.raster.stream import Progress, Workers, no_progress, thread_count

NODATA = 255


@dataclass(frozen=True)
class BinarizeResult:
    """`contaminated_percent` is of the valid pixels; `classes` names and colours the values."""

    output: str
    classes: Classes
    contaminated_percent: float
    nodata_percent: float


def binarize(
    mask: PathName,
    output: PathName,
    *,
    legend: str | None = None,
    grouping: str = choices.GROUPINGS[0],
    buffer: float = 0,
    scl_dark: str = choices.SCL_DARK[0],
    scl_unclassified: str = choices.SCL_UNCLASSIFIED[0],
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> BinarizeResult:
    """Write 1 where a mask has the classes of `grouping`, or is within `buffer` metres of them.

    `mask` may be an L2A or a Theia product. Only those and Cloudmask's own masks need no `legend`.
    """
    options, threads = MaskOptions(scl_dark, scl_unclassified, pixel_size), thread_count(threads)
    group = parse_grouping(grouping)
    with gdal_settings(threads), open_mask(mask, legend, options) as reader:
        grid, flagger = reader.grid, Flagger(reader.grid, group, buffer)
        flagger.announce(reader)
        strips, valid, contaminated = flagger.strips, 0, 0
        tags = {LEGEND_TAG: group.legend_from(reader.legend), "CLOUDMASK_BUFFER": f"{buffer:g}"}
        with Outputs([mask, *reader.files]) as outputs:
            path = outputs.add_raster(output)
            with (
                create_class_raster(path, grid, group.palette, NODATA, tags) as file,
                Workers(threads) as workers,
            ):
                results = workers.in_order(partial(flagger.read, reader.read_on, s) for s in strips)
                for done, (strip, meanings) in enumerate(zip(strips, results, strict=True), 1):
                    flags = meanings & FLAG
                    valid += int(np.count_nonzero(meanings))
                    contaminated += int(np.count_nonzero(flags))
                    file.write(flags | (meanings == NONE) * np.uint8(NODATA), 1, window=strip)
                    progress(done / len(strips))
            if not valid:
                raise CloudmaskError(
                    f"{reader.name} holds only nodata under the legend '{reader.legend.name}'."
                )
    nodata = 100 - 100 * valid / (grid.width * grid.height)
    return BinarizeResult(
        outputs.final(path), group.palette, round(100 * contaminated / valid, 3), round(nodata, 3)
    )
