"""`binarize`: any mask to 0 clear, 1 contaminated and 255 nodata."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cloudmask_core.calling import job
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import Classes, Outputs, create_class_raster
from cloudmask_core.io.stream import Workers
from cloudmask_core.labels.flagging import Flagger
from cloudmask_core.labels.opening import open_mask
from cloudmask_core.masks.codes import LEGEND_TAG
from cloudmask_core.masks.groupings import FLAG, GROUPINGS
from cloudmask_core.masks.legends import NONE
from cloudmask_core.options import Binarize

NODATA = 255


@dataclass(frozen=True)
class BinarizeResult:
    """`contaminated_percent` is of the valid pixels; `classes` names and colours the values."""

    output: str
    classes: Classes
    contaminated_percent: float
    nodata_percent: float


@job(Binarize)
def binarize(options: Binarize) -> BinarizeResult:
    """Write 1 where a mask has the classes of `grouping`, or is within `buffer` metres of them."""
    group = GROUPINGS[options.grouping]
    with open_mask(options.mask, options.legend, options) as reader:
        grid, flagger = reader.grid, Flagger(reader.grid, group, options.buffer)
        flagger.announce(reader)
        strips, valid, contaminated = flagger.strips, 0, 0
        tags = {
            LEGEND_TAG: group.legend_from(reader.legend),
            "CLOUDMASK_BUFFER": f"{options.buffer:g}",
        }
        with Outputs([options.mask, *reader.files]) as outputs:
            path = outputs.add_raster(options.output)
            with (
                create_class_raster(path, grid, group.palette, NODATA, tags) as file,
                Workers() as workers,
            ):
                results = workers.in_order(partial(flagger.read, reader.read_on, s) for s in strips)
                for done, (strip, meanings) in enumerate(zip(strips, results, strict=True), 1):
                    flags = meanings & FLAG
                    valid += int(np.count_nonzero(meanings))
                    contaminated += int(np.count_nonzero(flags))
                    file.write(flags | (meanings == NONE) * np.uint8(NODATA), 1, window=strip)
                    options.progress(done / len(strips))
            if not valid:
                raise CloudmaskError(
                    f"{reader.name} holds only nodata under the legend '{reader.legend.name}'."
                )
    nodata = 100 - 100 * valid / (grid.width * grid.height)
    return BinarizeResult(
        outputs.final(path), group.palette, round(100 * contaminated / valid, 3), round(nodata, 3)
    )
