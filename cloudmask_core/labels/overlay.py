"""One reference and its masks, laid over each other and counted in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window, intersect

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.stream import Progress, Workers
from cloudmask_core.labels.flagging import Flagger
from cloudmask_core.labels.opening import Labels
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.groupings import Grouping
from cloudmask_core.masks.legends import NONE
from cloudmask_core.masks.tally import tally, verdicts

if TYPE_CHECKING:
    from cloudmask_core.labels.drawn import DrawnLabels

PICTURE_SIDE = 420
LEAST_SHARE = 0.01  # of the reference, that must be scored
DOT = 2  # a point's radius in a picture


@dataclass(frozen=True)
class Counted:
    """A tally for each mask, and small pictures of flagged meanings: the reference's first.

    `labelled` counts the reference's valid pixels or points, whether they were scored or not.
    """

    tallies: Array
    pictures: Array
    labelled: int


class Overlay:
    """Works on the grid of a raster reference, or else on that of the finest mask."""

    def __init__(
        self, reference: Labels, masks: Sequence[MaskReader], grouping: Grouping, buffer: float
    ) -> None:
        self._reference, self._masks = reference, masks
        self._points = None if isinstance(reference, MaskReader) else reference
        if self._points and not self._points.only_points:
            self._points = None
        self.grid = _shared_grid(reference, masks)
        self._flagger = Flagger(self.grid, grouping, buffer)
        self.step = -(-max(self.grid.width, self.grid.height) // PICTURE_SIDE)

    def count(self, disagreement: Any, progress: Progress) -> Counted:
        """Count over the pixels valid in all; write the verdicts to an open raster, if given."""
        strips, tallies = self._flagger.strips, np.zeros((len(self._masks), 256, 256), np.int64)
        pictures, labelled = [], 0
        with Workers() as workers:
            tasks = (partial(self._strip, strip, bool(disagreement)) for strip in strips)
            for strip, (counted, codes) in zip(strips, workers.in_order(tasks), strict=True):
                tallies += counted.tallies
                labelled += counted.labelled
                pictures.append(counted.pictures)
                if disagreement:
                    disagreement.write(codes, 1, window=strip)
                progress(len(pictures) / len(strips))
        tallies[:, NONE] = 0
        if not tallies.any():
            names = ", ".join(mask.name for mask in self._masks)
            raise CloudmaskError(
                f"{self._reference.name} and {names} share no valid pixel: check their legends."
            )
        if not (isinstance(self._reference, MaskReader) and self._reference.grid == self.grid):
            labelled = max(labelled, self._reference.count_valid())
        self._check_share(int(tallies[0].sum()), labelled)
        picture = np.concatenate(pictures, axis=1)
        picture = self._with_dots(self._points, picture) if self._points else picture
        return Counted(tallies, picture, labelled)

    def planes(self, window: Window) -> Array:
        """Return the flagged meanings in a window: the reference's, and each mask's."""
        return np.stack(
            [self._flagger.read(e.read_on, window) for e in (self._reference, *self._masks)]
        )

    def _check_share(self, scored: int, labelled: int) -> None:
        """Refuse a sliver. A small mask that lies within a large reference is none."""
        if scored >= LEAST_SHARE * labelled:
            return
        pixel = np.prod(self.grid.metres or 1)
        sizes = (m.count_valid() * np.prod(m.grid.metres or 1) / pixel for m in self._masks)
        if self._points or scored < 10 * LEAST_SHARE * min(sizes):
            raise CloudmaskError(
                f"Only {scored:,} of the {labelled:,} valid pixels or points of "
                f"{self._reference.name} have a class in every mask, which is too few to score: "
                "check that the files cover the same place."
            )

    def _strip(self, strip: Window, judge: bool) -> tuple[Counted, Array | None]:
        masks = [self._flagger.read(mask.read_on, strip) for mask in self._masks]
        if self._points:
            rows, columns, said = self._flagged(self._points, self.grid.crop(strip))
            labelled = len(said)
            said *= np.all([mask[rows, columns] for mask in masks], axis=0)
            reference = np.zeros_like(masks[0])
            reference[rows, columns] = said
            tallies = [tally(said, mask[rows, columns]) for mask in masks]
        else:
            reference = self._flagger.read(self._reference.read_on, strip)
            labelled = int(np.count_nonzero(reference))
            for mask in masks:
                reference *= mask != NONE
            tallies = [tally(reference.ravel(), mask.ravel()) for mask in masks]
        thinned = np.s_[-strip.row_off % self.step :: self.step, :: self.step]
        pictures = np.stack([plane[thinned] for plane in (reference, *masks)])
        counted = Counted(np.stack(tallies), pictures, labelled)
        return counted, verdicts(reference, masks) if judge else None

    def _flagged(self, points: DrawnLabels, grid: Grid) -> tuple[Array, Array, Array]:
        """A point has no extent, so the buffer does not apply to it."""
        rows, columns, meanings = points.points_on(grid)
        return rows, columns, self._flagger.grouping.flag(meanings[None], 0, None)[0]

    def _with_dots(self, points: DrawnLabels, pictures: Array) -> Array:
        rows, columns, meanings = self._flagged(points, self.grid)
        height, width = pictures.shape[1:]
        for dy, dx in np.ndindex(2 * DOT + 1, 2 * DOT + 1):
            y, x = rows // self.step + dy - DOT, columns // self.step + dx - DOT
            pictures[0, y.clip(0, height - 1), x.clip(0, width - 1)] = meanings
        return pictures


def _shared_grid(reference: Labels, masks: Sequence[MaskReader]) -> Grid:
    """Place everything on one grid, and return the part of it that all the rasters cover."""
    if isinstance(reference, MaskReader):
        base = reference
    else:
        base = min(masks, key=lambda mask: np.prod(mask.grid.metres or np.inf))
        reference.place_on(base.grid, base.name)
    window = base.grid.whole
    for mask in masks:
        mask.place_on(base.grid, base.name)
        covered = base.grid.cover(mask.grid.bounds, mask.grid.crs)
        if covered is None or not intersect(window, covered):
            raise CloudmaskError(f"{mask.name} does not overlap the other masks.")
        window = window.intersection(covered)
    return base.grid.crop(window)
