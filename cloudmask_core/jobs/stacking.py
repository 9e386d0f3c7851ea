"""`features`: a scene to a stack of named feature planes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core import choices
from cloudmask_core.classify.model import load_model
from cloudmask_core.classify.starter import FOLDER, RESNET, load_starter
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.jobs.recipes import RecipeOptions
from cloudmask_core.jobs.sources import SceneSource, Stack, cut, find_input, tag_stack
from cloudmask_core.raster.files import PathName, existing
from cloudmask_core.raster.gdal import gdal_settings
from cloudmask_core.raster.output import Outputs, check_space, create_raster
from cloudmask_core.raster.stream import Progress, no_progress, thread_count
from cloudmask_core.scene.finding import SceneName
from cloudmask_core.scene.scene import SceneOptions, open_scene


@dataclass(frozen=True)
class FeaturesResult:
    """The stack's path, the name of each band, and the pixel size in metres."""

    output: str
    planes: tuple[str, ...]
    pixel_size: float


def features(
    scene: SceneName,
    output: PathName,
    *,
    features: str | None = None,
    use_bands: str | Sequence[str] | None = None,
    resolution: float | None = None,
    correction: str | None = None,
    preset: str = choices.PRESETS[0],
    model: PathName | None = None,
    bands: str | Sequence[str] | None = None,
    offset: str | int = "auto",
    scale: float | None = None,
    level: str = "auto",
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> FeaturesResult:
    """Write a float32 GeoTIFF of feature planes, tagged with its recipe.

    It holds S+B+G+M of B02, B03, B04 and B08 on the scene's own grid, unless the options, the
    preset or the recipe of `model` say otherwise. Deep comes from that model's ResNet, or else
    from the bundled one.
    """
    options, threads = SceneOptions(bands, offset, level, pixel_size, scale), thread_count(threads)
    native = Recipe(choices.DEFAULT_BANDS, choices.STACK_FEATURES, 0)
    usual = load_model(existing(model)).recipe if model else native
    recipe = RecipeOptions(features, use_bands, resolution, correction, preset).over(usual)
    if recipe.uses("Deep"):
        recipe = _with_resnet(recipe, usual if model else load_starter(FOLDER / RESNET).recipe)
    with gdal_settings(threads):
        product = find_input(scene, options)
        if isinstance(product, Stack):
            raise CloudmaskError(f"{product.name} is a feature stack already: give a scene.")
        opened = open_scene(product, recipe.required, recipe.optional, options)
        size = opened.grid.coarsened(recipe.pixel_size).pixel_size
        source = SceneSource(opened, replace(recipe, pixel_size=recipe.pixel_size or size))
        grid, names, tags = source.work, recipe.names, source.tags
        blocks = cut(grid.whole, len(names))
        with Outputs([*source.files, model or ""]) as outputs:
            path = outputs.add_raster(output)
            check_space(path, grid.width * grid.height * len(names) * 4)
            # Compressing floats takes longer than computing them, and saves little.
            with (
                create_raster(path, grid, names, "float32", np.nan, tags, compress=None) as stack,
                closing(source.map(lambda *block: block, names, blocks, threads)) as results,
            ):
                tag_stack(stack, replace(recipe, pixel_size=size), source)
                for done, (window, planes, _) in enumerate(results, 1):
                    stack.write(planes, window=window)
                    progress(done / len(blocks))
    return FeaturesResult(outputs.final(path), names, size)


def _with_resnet(recipe: Recipe, owner: Recipe) -> Recipe:
    if not owner.resnet or owner.bands != recipe.bands:
        raise CloudmaskError(
            f"Group Deep needs a ResNet for {','.join(recipe.bands)}: train one with "
            "--classifier resnet, and give it with --model."
        )
    return replace(recipe, resnet=owner.resnet)
