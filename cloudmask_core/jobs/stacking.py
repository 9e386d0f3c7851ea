"""`features`: a scene to a stack of named feature planes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from cloudmask_core import choices
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.jobs.recipes import check_resolution, chosen_bands, make_recipe
from cloudmask_core.jobs.sources import SceneSource, Stack, cut, find_input, stack_tag
from cloudmask_core.raster.files import PathName, gdal_settings
from cloudmask_core.raster.output import Outputs, check_space, create_raster
from cloudmask_core.raster.stream import Progress, no_progress, thread_count
from cloudmask_core.scene.scene import SceneOptions, open_scene


@dataclass(frozen=True)
class FeaturesResult:
    """The stack's path, the name of each band, and the pixel size in metres."""

    output: str
    planes: tuple[str, ...]
    pixel_size: float


def features(
    scene: PathName,
    output: PathName,
    *,
    features: str = choices.STACK_FEATURES,
    use_bands: str | Sequence[str] = choices.DEFAULT_BANDS,
    resolution: float | None = None,
    bands: str | Sequence[str] | None = None,
    offset: str | int = "auto",
    level: str = "auto",
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> FeaturesResult:
    """Write a float32 GeoTIFF of feature planes, tagged with its recipe.

    It lies on the scene's own grid, or on a coarser one of `resolution` metres.
    """
    options, threads = SceneOptions(bands, offset, level, pixel_size), thread_count(threads)
    check_resolution(resolution)
    with gdal_settings(threads):
        product = find_input(scene, options)
        if isinstance(product, Stack):
            raise CloudmaskError(f"{product.name} is a feature stack already: give a scene.")
        opened = open_scene(product, chosen_bands(use_bands), (), options)
        size = opened.grid.coarsened(resolution or 0).pixel_size
        recipe = make_recipe(features, use_bands, size)
        source = SceneSource(opened, make_recipe(features, use_bands, resolution or size))
        grid, names = source.work, recipe.names
        blocks = cut(grid.whole, len(names))
        tags = {**source.tags, **stack_tag(recipe, source)}
        with Outputs(source.files) as outputs:
            path = outputs.add_raster(output)
            check_space(path, grid.width * grid.height * len(names) * 4)
            # Compressing floats takes longer than computing them, and saves little.
            with (
                create_raster(path, grid, names, "float32", np.nan, tags, compress=None) as stack,
                closing(source.map(lambda *block: block, names, blocks, threads)) as results,
            ):
                for done, (window, planes, _) in enumerate(results, 1):
                    stack.write(planes, window=window)
                    progress(done / len(blocks))
    return FeaturesResult(outputs.final(path), names, size)
