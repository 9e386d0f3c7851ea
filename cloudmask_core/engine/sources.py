"""Feature planes block by block, computed from a scene."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.features.network import ALIGNMENTS
from cloudmask_core.features.recipe import PlaneMaker, Recipe
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import SIZE_TOLERANCE, Grid, tiles
from cloudmask_core.io.stream import Strips, Workers
from cloudmask_core.scene import haze
from cloudmask_core.scene.reader import Holes
from cloudmask_core.scene.scene import Scene
from cloudmask_core.scene.seams import Seams
from cloudmask_core.sensors.missions import BLUE, DEFAULT_BANDS, QUANTIFICATION, SCL

log = logging.getLogger(__name__)

# Rows and columns of a block, by the least number of planes. A larger one spends less on its halo.
BLOCKS = {200: (192, 256), 40: (256, 512), 0: (384, 512)}
READ_ROWS = 128
WIDE = 2048  # columns. Whole rows are held in memory, so a wider scene gets half as many at a time.
QUICK = 4 / 3  # 40 m is a whole level of the wavelets, where 30 m needs that of 20 m
NETWORK_PLANES = 90  # what a network's activations come to
MOST_VALUES = 150_000_000  # in the rows being read and the blocks being worked on, together

type Work[T] = Callable[[Window, Planes, Array], T]  # given a block's place, planes and validity


class Source(ABC):
    """Planes lie on the grid `work`; `grid` is the scene's own, on which `holes` are known."""

    name: str
    files: Sequence[PathName]
    bands: tuple[str, ...]
    level: str | None
    tags: Mapping[str, str]
    grid: Grid
    work: Grid
    holes: Holes
    watch: Callable[[Grid, Mapping[str, Plane], Any], None] | None = None  # each block's result

    @property
    def enlarged(self) -> bool:
        """Whether the planes are finer than the scene."""
        return self.work.width > self.grid.width

    @abstractmethod
    def under(self, recipe: Recipe) -> Source:
        """Return the source of a recipe that differs from the present one only in its groups."""

    @abstractmethod
    def map[T](
        self, work: Work[T], names: Sequence[str], blocks: Sequence[Window], ahead: int = 0
    ) -> Generator[T]:
        """Yield `work` of each of `cut`'s blocks, in order. Close the iterator when done."""


def cut(window: Window, planes: int) -> list[Window]:
    """Cover a window with blocks whose corners suit every feature's coarse cells."""
    left, top = (edge - edge % ALIGNMENTS[-1] for edge in (window.col_off, window.row_off))
    (_, bottom), (_, right) = window.toranges()
    rows, columns = next(shape for least, shape in BLOCKS.items() if planes >= least)
    if right - left > WIDE:
        rows = min(rows, BLOCKS[0][0] // 2)
    return list(tiles(Window(left, top, right - left, bottom - top), rows, columns))


class SceneSource(Source):
    """A scene, brought to the recipe's pixel size unless it is coarser."""

    def __init__(self, scene: Scene, recipe: Recipe) -> None:
        self.scene, self._recipe = scene, recipe
        self.name, self.files = scene.product.name, scene.product.files
        self.level, self.tags, self.bands = scene.level, scene.tags, tuple(scene.bands)
        self.grid, self.work = scene.grid, scene.grid.coarsened(recipe.pixel_size)
        self.holes = Holes(scene.grid)
        if self.work.pixel_size > recipe.pixel_size * SIZE_TOLERANCE:
            log.info(
                "%s is coarser than %g m, so it runs at its own %g m.",
                *(self.name, recipe.pixel_size, round(self.work.pixel_size, 1)),
            )
        self._dark: dict[str, float] = {}
        self._may_be_mixed, self._rough = scene.may_be_mixed, False
        if recipe.correction == "dos1" and scene.level == "l2a":
            log.info("%s is corrected already, so it gets no DOS1.", self.name)
        elif recipe.correction == "dos1":
            self._dark = self._dark_objects()
            found = ", ".join(f"{band} {value:.4f}" for band, value in self._dark.items())
            log.info("%s: the dark objects of DOS1 are %s.", self.name, found)
            self.tags = {**self.tags, "CLOUDMASK_DARK_OBJECTS": found}

    def hurry(self) -> None:
        """Give up a little detail, so that a product is decoded from coarser wavelet levels."""
        if not self.enlarged:
            self.work, self._rough = self.grid.coarsened(QUICK * self._recipe.pixel_size), True

    def _dark_objects(self) -> dict[str, float]:
        """They come from the whole scene, whatever part of it is masked."""
        bands = list(self.scene.bands)
        dark = haze.dark_objects(self._scan(bands), len(bands))
        return dict(zip(bands, dark.tolist(), strict=True))

    def _scan(self, bands: Sequence[str]) -> Iterator[Planes]:
        """Yield the whole scene in strips, and refuse it at the end if it has a seam."""
        work = self.work
        seams = Seams(self.name, work.height, work.width)
        with self.scene.reader(bands, work, holes=self.holes) as reader:
            for strip in tiles(work.whole, READ_ROWS, work.width):
                planes = reader.read(*strip.toranges()[0])
                self._show(seams, strip.row_off, bands, planes)
                yield planes
        seams.check()
        self._may_be_mixed = False

    def _show(self, seams: Seams, top: int, bands: Sequence[str], planes: Planes) -> None:
        if self._may_be_mixed and BLUE in bands:
            offset = self.scene.radiometry.offset_of(BLUE)
            seams.see(top, dict(zip(bands, planes, strict=True)), QUANTIFICATION, offset)

    def under(self, recipe: Recipe) -> Source:
        """Return the same scene with other groups."""
        other = copy.copy(self)
        other._recipe = recipe
        return other

    def map[T](
        self, work: Work[T], names: Sequence[str], blocks: Sequence[Window], ahead: int = 0
    ) -> Generator[T]:
        """Read each row of blocks on the pool, while the row before it is being worked on."""
        there = {*self.bands, *[SCL] * bool(self.scene.scl)}
        absent = tuple(band for band in self._recipe.optional if band not in there)
        level = None if self._dark else self.level  # DOS1 makes it neither
        maker = PlaneMaker(replace(self._recipe, level=level, absent=absent), names)
        halo = maker.halo
        left = min(block.col_off for block in blocks) - halo
        right = max(block.col_off + maker.aligned(block.width) for block in blocks) + halo
        rows = [list(row) for _, row in groupby(blocks, lambda block: block.row_off)]
        spans = [(b.row_off - halo, b.row_off + maker.aligned(b.height) + halo) for b, *_ in rows]

        height, width = blocks[0].height + 2 * halo, blocks[0].width + 2 * halo
        left_over = MOST_VALUES - 2 * height * (right - left) * len(maker.bands)
        planes = len(names) + NETWORK_PLANES * bool(self._recipe.network)
        threads = max(2, left_over // (height * width * planes))

        def run(block: Window, parts: list[Planes]) -> T:
            start = block.col_off - halo - left
            columns = slice(start, start + maker.aligned(block.width) + 2 * halo)
            reflectance = np.concatenate([part[..., columns] for part in parts], axis=1)
            inner = reflectance[:, halo:, halo:][:, : block.height, : block.width]
            bands = dict(zip(maker.bands, inner.copy() if self._dark else inner, strict=True))
            if self._dark:
                haze.subtract(
                    reflectance, np.array([self._dark.get(b, 0) for b in maker.bands], "f4")
                )
            result = work(block, *maker(reflectance, (block.height, block.width)))
            if self.watch:
                self.watch(self.work.crop(block), bands, result)
            return result

        seams = Seams(self.name, spans[-1][1] - spans[0][0], right - left)

        def read(top: int, bottom: int) -> Planes:
            planes = reader.read(top, bottom)
            self._show(seams, top - spans[0][0], maker.bands, planes)
            return planes

        def tasks() -> Iterator[Callable[[], T]]:
            coming = workers.submit(strips.parts, *spans[0])
            for index, row in enumerate(rows, 1):
                parts = coming.result()
                if index < len(rows):
                    coming = workers.submit(strips.parts, *spans[index])
                elif self._may_be_mixed:
                    self._check_for_seams(seams, blocks)
                yield from (partial(run, block, parts) for block in row)

        with (
            self.scene.reader(
                maker.bands, self.work, (left, right), self.holes, self.enlarged, self._rough
            ) as reader,
            Workers(threads) as workers,
        ):
            step = READ_ROWS // 2 if right - left > WIDE else READ_ROWS
            strips = Strips(read, spans[0][0], spans[-1][1], step)
            yield from workers.in_order(tasks(), ahead)

    def _check_for_seams(self, seams: Seams, blocks: Sequence[Window]) -> None:
        """A part with no dark pixel may lie wholly beyond a seam, so then the rest is read too."""
        seams.check()
        part = sum(b.width * b.height for b in blocks) < self.work.width * self.work.height
        if part and not seams.saw_dark and not self.scene.radiometry.offset_of(BLUE):
            for _ in self._scan([band for band in DEFAULT_BANDS if band in self.scene.bands]):
                pass
        self._may_be_mixed = False
