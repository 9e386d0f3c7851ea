"""Feature planes block by block: computed from a scene, or read from a stack of them."""

import base64
import copy
import json
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from cloudmask_core.archive import DAMAGE, array_bytes, bytes_array
from cloudmask_core.arrays import Array, Planes
from cloudmask_core.choices import DEFAULT_BANDS
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import ALIGNMENT, PlaneMaker, Recipe, aligned
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.grid import SIZE_TOLERANCE, Grid, tiles
from cloudmask_core.raster.reader import Raster
from cloudmask_core.raster.stream import Strips, Workers
from cloudmask_core.scene import haze
from cloudmask_core.scene.finding import SceneName, find_product, only_file
from cloudmask_core.scene.product import QUANTIFICATION, Product
from cloudmask_core.scene.reader import Holes, SceneReader
from cloudmask_core.scene.scene import Scene, SceneOptions, open_scene
from cloudmask_core.scene.seams import Seams

log = logging.getLogger(__name__)

RECIPE_TAG = "CLOUDMASK_RECIPE"
WEIGHTS_DOMAIN = "CLOUDMASK_WEIGHTS"  # apart from the tags that QGIS shows
# Rows and columns of a block, by the least number of planes. A larger one spends less on its halo.
BLOCKS = {200: (192, 256), 40: (256, 512), 0: (512, 768)}
READ_ROWS = 128
MOST_VALUES = 100_000_000  # in the rows being read and the blocks being worked on, together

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

    @abstractmethod
    def under(self, recipe: Recipe) -> Source:
        """Return the source of a recipe that differs from the present one only in its groups."""

    @abstractmethod
    def map[T](
        self,
        work: Work[T],
        names: Sequence[str],
        blocks: Sequence[Window],
        threads: int,
        ahead: int = 0,
    ) -> Generator[T]:
        """Yield `work` of each of `cut`'s blocks, in order. Close the iterator when done."""


def cut(window: Window, planes: int) -> list[Window]:
    """Cover a window with blocks whose corners suit every feature's coarse cells."""
    left, top = (edge // ALIGNMENT * ALIGNMENT for edge in (window.col_off, window.row_off))
    (_, bottom), (_, right) = window.toranges()
    shape = next(shape for least, shape in BLOCKS.items() if planes >= least)
    return list(tiles(Window(left, top, right - left, bottom - top), *shape))


class SceneSource(Source):
    """A scene, brought to the recipe's pixel size unless it is coarser."""

    def __init__(self, scene: Scene, recipe: Recipe) -> None:
        self._scene, self._recipe = scene, recipe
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
        self._may_be_mixed = scene.may_be_mixed
        if recipe.correction == "dos1" and scene.level == "l2a":
            log.info("%s is corrected already, so it gets no DOS1.", self.name)
        elif recipe.correction == "dos1":
            self._dark = self._dark_objects()
            found = ", ".join(f"{band} {value:.4f}" for band, value in self._dark.items())
            log.info("%s: the dark objects of DOS1 are %s.", self.name, found)
            self.tags = {**self.tags, "CLOUDMASK_DARK_OBJECTS": found}

    def _dark_objects(self) -> dict[str, float]:
        """They come from the whole scene, whatever part of it is masked."""
        bands = list(self._scene.bands)
        dark = haze.dark_objects(self._scan(bands), len(bands))
        return dict(zip(bands, dark.tolist(), strict=True))

    def _scan(self, bands: Sequence[str]) -> Iterator[Planes]:
        """Yield the whole scene in strips, and refuse it at the end if it has a seam."""
        work = self.work
        seams = Seams(self.name, work.height, work.width)
        with SceneReader(self._scene, bands, work, (0, work.width), self.holes) as reader:
            for strip in tiles(work.whole, READ_ROWS, work.width):
                planes = reader.read(*strip.toranges()[0])
                self._show(seams, strip.row_off, bands, planes)
                yield planes
        seams.check()
        self._may_be_mixed = False

    def _show(self, seams: Seams, top: int, bands: Sequence[str], planes: Planes) -> None:
        if self._may_be_mixed and "B02" in bands:
            offset = self._scene.radiometry.offset_of("B02")
            seams.see(top, dict(zip(bands, planes, strict=True)), QUANTIFICATION, offset)

    def under(self, recipe: Recipe) -> Source:
        """Return the same scene with other groups."""
        other = copy.copy(self)
        other._recipe = recipe
        return other

    def map[T](
        self,
        work: Work[T],
        names: Sequence[str],
        blocks: Sequence[Window],
        threads: int,
        ahead: int = 0,
    ) -> Generator[T]:
        """Read each row of blocks on the pool, while the row before it is being worked on."""
        maker = PlaneMaker(self._recipe, names)
        halo = maker.halo
        left = min(block.col_off for block in blocks) - halo
        right = max(block.col_off + aligned(block.width) for block in blocks) + halo
        rows = [list(row) for _, row in groupby(blocks, lambda block: block.row_off)]
        spans = [(b.row_off - halo, b.row_off + aligned(b.height) + halo) for b, *_ in rows]

        height, width = blocks[0].height + 2 * halo, blocks[0].width + 2 * halo
        left_over = MOST_VALUES - 2 * height * (right - left) * len(maker.bands)
        threads = min(threads, max(2, left_over // (height * width * len(names))))

        def run(block: Window, parts: list[Planes]) -> T:
            start = block.col_off - halo - left
            columns = slice(start, start + aligned(block.width) + 2 * halo)
            reflectance = np.concatenate([part[..., columns] for part in parts], axis=1)
            if self._dark:
                haze.subtract(
                    reflectance, np.array([self._dark.get(b, 0) for b in maker.bands], "f4")
                )
            return work(block, *maker(reflectance, (block.height, block.width)))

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
            SceneReader(self._scene, maker.bands, self.work, (left, right), self.holes) as reader,
            Workers(threads) as workers,
        ):
            strips = Strips(read, spans[0][0], spans[-1][1], READ_ROWS)
            yield from workers.in_order(tasks(), ahead)

    def _check_for_seams(self, seams: Seams, blocks: Sequence[Window]) -> None:
        """A part with no dark pixel may lie wholly beyond a seam, so then the rest is read too."""
        seams.check()
        part = sum(b.width * b.height for b in blocks) < self.work.width * self.work.height
        if part and not seams.saw_dark and not self._scene.radiometry.offset_of("B02"):
            for _ in self._scan([band for band in DEFAULT_BANDS if band in self._scene.bands]):
                pass
        self._may_be_mixed = False


@dataclass
class Stack(Source):
    """A raster written by `features`. `native` says that it is on its scene's own grid."""

    path: Path
    recipe: Recipe
    native: bool
    grid: Grid
    tags: Mapping[str, str]

    def __post_init__(self) -> None:
        self.name, self.files, self.work = self.path.name, [self.path], self.grid
        self.level = {"L1C": "l1c", "L2A": "l2a"}.get(self.tags.get("CLOUDMASK_LEVEL", ""))
        self.holes, self.bands = Holes(self.grid), self.recipe.bands

    def under(self, recipe: Recipe) -> Source:
        """Return the stack, if it has the planes."""
        self.check_fit(recipe, recipe.names)
        return self

    def check_fit(self, recipe: Recipe, names: Sequence[str]) -> None:
        """Refuse unless the scene would have given these same planes under `recipe`."""
        ratio = self.grid.pixel_size / recipe.pixel_size
        if missing := [name for name in names if name not in self.recipe.names]:
            fault = f"it lacks the plane {missing[0]}"
        elif ratio < 1 / SIZE_TOLERANCE or (ratio > SIZE_TOLERANCE and not self.native):
            fault = f"its pixels are {self.grid.pixel_size:g} m"
        elif not self.recipe.serves(recipe):
            fault = "its features were made with other settings"
        else:
            return
        raise CloudmaskError(
            f"The stack {self.name} does not fit, as {fault}: give the scene, or a stack made with "
            f"--features {recipe.groups} --use-bands {','.join(recipe.bands)} "
            f"--resolution {recipe.pixel_size:g} --correction {recipe.correction}, "
            "or with --model."
        )

    def map[T](
        self,
        work: Work[T],
        names: Sequence[str],
        blocks: Sequence[Window],
        threads: int,
        ahead: int = 0,
    ) -> Generator[T]:
        """Blocks are read here and not ahead: a block of planes is large."""
        indexes = [self.recipe.names.index(name) + 1 for name in names]

        def tasks() -> Iterator[Callable[[], T]]:
            for block in blocks:
                planes = np.empty((len(indexes), block.height, block.width), np.float32)
                dataset.read(indexes, block, planes)
                missing = np.isnan(planes).all(axis=0)
                self.holes.mark(missing, self.grid.crop(block))
                yield partial(work, block, planes, ~missing)

        with Raster(self.path) as dataset, Workers(threads) as workers:
            yield from workers.in_order(tasks())


def tag_stack(dataset: Any, recipe: Recipe, source: Source) -> None:
    """Record the recipe by which `find_input` knows a stack, with any weights that it has."""
    settings, arrays = recipe.stored()
    dataset.update_tags(
        **{RECIPE_TAG: json.dumps(settings | {"native": source.work == source.grid})}
    )
    texts = {name: base64.b64encode(array_bytes(array)).decode() for name, array in arrays.items()}
    dataset.update_tags(ns=WEIGHTS_DOMAIN, **texts)


def find_input(scene: SceneName, options: SceneOptions) -> Product | Stack:
    """Tell a stack from a scene."""
    if not ((raster := only_file(scene)) and os.path.isfile(raster)):
        return find_product(scene, options)
    path = Path(raster).absolute()
    with Raster(path) as dataset:
        tags, names = dataset.tags(), dataset.descriptions
        if RECIPE_TAG not in tags:
            return find_product(path, options)
        try:
            stored = json.loads(tags.pop(RECIPE_TAG))
            arrays = {
                name: bytes_array(base64.b64decode(text))
                for name, text in dataset.tags(ns=WEIGHTS_DOMAIN).items()
            }
            recipe, native = Recipe.restore(stored, arrays), bool(stored["native"])
        except DAMAGE as error:
            raise CloudmaskError(
                f"The recipe of the stack {path.name} is damaged or of another version: "
                "make it again."
            ) from error
        grid = Grid.of(dataset, recipe.pixel_size)
    if names != recipe.names or abs(grid.pixel_size / recipe.pixel_size - 1) > SIZE_TOLERANCE - 1:
        raise CloudmaskError(
            f"The bands or pixel size of the stack {path.name} no longer match its recipe: "
            "make it again."
        )
    ours = {key: value for key, value in tags.items() if key.startswith("CLOUDMASK_")}
    return Stack(path, recipe, native, grid, ours)


def open_source(
    found: Product | Stack, recipe: Recipe, names: Sequence[str], options: SceneOptions
) -> Source:
    """Return the source of a recipe's named planes."""
    if isinstance(found, Stack):
        found.check_fit(recipe, names)
        return found
    return SceneSource(open_scene(found, recipe.required, recipe.optional, options), recipe)
