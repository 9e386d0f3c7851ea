"""Class percentages of a mask, or of its part inside a study area."""

from collections.abc import Mapping

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import Grid
from cloudmask_core.masks.codes import Code


class Cover:
    """Counts a mask's codes strip by strip."""

    def __init__(self, classes: Mapping[int, str]) -> None:
        self._classes = classes
        self.counts = dict.fromkeys([Code.NODATA.value, *classes], 0)

    def add(self, mask: Array) -> None:
        """Count some more pixels."""
        for code in self.counts:
            self.counts[code] += int(np.count_nonzero(mask == code))

    @property
    def valid(self) -> int:
        """The number of pixels that have a class."""
        return sum(self.counts.values()) - self.counts[Code.NODATA]

    @property
    def nodata_percent(self) -> float:
        """The share of all the pixels that have no class."""
        return round(100 * self.counts[Code.NODATA] / max(sum(self.counts.values()), 1), 3)

    def percent(self, *codes: int) -> float | None:
        """Return the share of the valid pixels that have one of these codes."""
        if not self.valid or self.counts.keys().isdisjoint(codes):
            return None
        return round(100 * sum(self.counts.get(code, 0) for code in codes) / self.valid, 3)

    @property
    def percentages(self) -> dict[str, float | None]:
        """Each class's share of the valid pixels."""
        return {name: self.percent(code) for code, name in self._classes.items()}


class StudyArea:
    """The cover inside some polygons: of all together, and of each."""

    def __init__(self, source: PathName, grid: Grid, classes: Mapping[int, str]) -> None:
        import shapely  # noqa: PLC0415 - the vector libraries are slow to load

        from cloudmask_core.io import vectors  # noqa: PLC0415

        layer = vectors.read_layer(source)
        if not (shapely.get_dimensions(layer.shapes) == 2).any():
            raise CloudmaskError(f"The study area {layer.name} holds no polygon.")
        self.name = layer.name
        self._index = vectors.ShapeIndex(layer.near(grid).shapes_in(grid))
        if not len(self._index.touching(grid)):
            raise CloudmaskError(f"The study area {layer.name} lies outside the mask.")
        self.whole = Cover(classes)
        self.each = [Cover(classes) for _ in layer.shapes]

    def add(self, mask: Array, grid: Grid) -> None:
        """Count a strip of the mask, which lies on `grid`. Overlaps count once in the whole."""
        inside = np.zeros(mask.shape, bool)
        for position in self._index.touching(grid):
            if window := grid.cover(self._index.shapes[position].bounds):
                covered = self._index.burn([position], grid.crop(window))
                self.each[position].add(mask[window.toslices()][covered])
                inside[window.toslices()] |= covered
        self.whole.add(mask[inside])
