"""Feature stacks as a source of planes, and telling one from a scene."""

import base64
import json
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from cloudmask_core.declaring import spell
from cloudmask_core.engine.sources import SceneSource, Source, Work
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.archive import DAMAGE, array_bytes, bytes_array
from cloudmask_core.io.grid import SIZE_TOLERANCE, Grid
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.stream import Workers
from cloudmask_core.models.migration import stored_recipe
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.finding import SceneName, find_product, only_file
from cloudmask_core.scene.reader import Holes
from cloudmask_core.scene.scene import open_scene
from cloudmask_core.sensors.product import Product

RECIPE_TAG = "CLOUDMASK_RECIPE"
WEIGHTS_DOMAIN = "CLOUDMASK_WEIGHTS"  # apart from the tags that QGIS shows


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
        settings = {"features": recipe.groups, "use_bands": ",".join(recipe.bands)}
        settings |= {"resolution": f"{recipe.pixel_size:g}", "correction": recipe.correction}
        raise CloudmaskError(
            f"The stack {self.name} does not fit, as {fault}: give the scene, or a stack made with "
            f"{' '.join(map(spell, settings, settings.values(), strict=True))}, or with "
            f"{spell('model')}."
        )

    def map[T](
        self, work: Work[T], names: Sequence[str], blocks: Sequence[Window], ahead: int = 0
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

        with Raster(self.path) as dataset, Workers() as workers:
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
            recipe, native = stored_recipe(stored, arrays), bool(stored["native"])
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
    found: Product | Stack,
    recipe: Recipe,
    names: Sequence[str],
    options: SceneOptions,
    also: Sequence[str] = (),
) -> Source:
    """Return the source of a recipe's named planes. A scene's bands `also` are opened too."""
    if isinstance(found, Stack):
        found.check_fit(recipe, names)
        return found
    optional = [*recipe.optional, *(band for band in also if band not in recipe.bands)]
    return SceneSource(open_scene(found, recipe.required, optional, options), recipe)
