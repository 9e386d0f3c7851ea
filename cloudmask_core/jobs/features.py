"""`features`: a scene to a stack of named feature planes."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine.sources import SceneSource, cut
from cloudmask_core.engine.stacks import Stack, find_input, tag_stack
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.files import existing
from cloudmask_core.io.output import Outputs, check_space, create_raster
from cloudmask_core.models.model import load_model
from cloudmask_core.models.recipes import chosen_recipe
from cloudmask_core.models.starter import FOLDER, RESNET, load_starter
from cloudmask_core.options import STACK_FEATURES, TRAINING_RESOLUTION, Features
from cloudmask_core.scene.scene import open_scene
from cloudmask_core.sensors.missions import DEFAULT_BANDS

UNASKED = 5e9  # bytes: a larger stack is written only at a resolution that was asked for


@dataclass(frozen=True)
class FeaturesResult:
    """The stack's path, the name of each band, and the pixel size in metres."""

    output: str
    planes: tuple[str, ...]
    pixel_size: float


@job(Features)
def features(options: Features) -> FeaturesResult:
    """Write a float32 GeoTIFF of feature planes, tagged with its recipe.

    Group Deep comes from the ResNet of `model`, or else from the bundled one.
    """
    native = Recipe(DEFAULT_BANDS, STACK_FEATURES, 0)
    usual = load_model(existing(options.model)).recipe if options.model else native
    recipe = chosen_recipe(options, options.features, usual)
    if recipe.uses("Deep"):
        recipe = _with_resnet(
            recipe, usual if options.model else load_starter(FOLDER / RESNET).recipe
        )
    product = find_input(options.scene, options)
    if isinstance(product, Stack):
        raise CloudmaskError(f"{product.name} is a feature stack already: give a scene.")
    opened = open_scene(product, recipe.required, recipe.optional, options)
    size = opened.grid.coarsened(recipe.pixel_size).pixel_size
    source = SceneSource(opened, replace(recipe, pixel_size=recipe.pixel_size or size))
    grid, names, tags = source.work, recipe.names, source.tags
    blocks = cut(grid.whole, len(names))
    with Outputs([*source.files, options.model or ""]) as outputs:
        path = outputs.add_raster(options.output)
        length = grid.width * grid.height * len(names) * 4
        if length > UNASKED and not recipe.pixel_size:
            fine = size < TRAINING_RESOLUTION
            coarse = f"{length * (size / TRAINING_RESOLUTION) ** 2 / 1e9:.1f} GB"
            other = f", or {spell('resolution', f'{TRAINING_RESOLUTION:g}')} for {coarse}"
            raise CloudmaskError(
                f"At its own {size:g} m, the stack of {product.name} would take "
                f"{length / 1e9:.0f} GB. Give {spell('resolution', f'{size:g}')} if you want "
                f"that{other * fine}. Training needs no stack."
            )
        check_space(path, length)
        # Compressing floats takes longer than computing them, and saves little.
        with (
            create_raster(path, grid, names, "float32", np.nan, tags, compress=None) as stack,
            closing(source.map(lambda *block: block, names, blocks)) as results,
        ):
            tag_stack(stack, replace(recipe, pixel_size=size), source)
            for done, (window, planes, _) in enumerate(results, 1):
                stack.write(planes, window=window)
                options.progress(done / len(blocks))
    return FeaturesResult(outputs.final(path), names, size)


def _with_resnet(recipe: Recipe, owner: Recipe) -> Recipe:
    if not owner.resnet or owner.bands != recipe.bands:
        raise CloudmaskError(
            f"Group Deep needs a ResNet for {','.join(recipe.bands)}: train one with "
            f"{spell('classifier', 'resnet')}, and give it with {spell('model')}."
        )
    return replace(recipe, resnet=owner.resnet)
