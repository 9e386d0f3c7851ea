"""A mask's contaminated pixels on any grid, buffered, a strip at a time."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.output import strip_height
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.cleanup import Cleanup
from cloudmask_core.masks.groupings import Grouping

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flagger:
    """Applies one grouping and buffer on one grid."""

    grid: Grid
    grouping: Grouping
    buffer: float

    @property
    def halo(self) -> int:
        """The buffer in pixels."""
        return Cleanup(self.grid.pixel_metres, self.buffer).halo if self.buffer else 0

    @property
    def strips(self) -> list[Window]:
        """The grid in strips of whole output tiles."""
        return list(tiles(self.grid.whole, strip_height(self.halo), self.grid.width))

    def read(self, read_on: Callable[[Grid], Array], window: Window) -> Array:
        """Return meanings with `FLAG` set where they are contaminated or in the buffer."""
        halo, (left, top, width, height) = self.halo, window.flatten()
        wider = self.grid.crop(Window(left - halo, top - halo, width + 2 * halo, height + 2 * halo))
        flagged = self.grouping.flag(read_on(wider), self.buffer, self.grid.metres)
        return flagged[halo : halo + height, halo : halo + width]

    def announce(self, mask: MaskReader) -> None:
        """Log how a mask is read, and what its legend cannot express."""
        flagged = self.grouping.flagged
        log.info("%s: legend %s; masking %s.", mask.name, mask.legend.name, flagged)
        for note in self.grouping.caveats(mask.legend, mask.name):
            log.warning("%s", note)
