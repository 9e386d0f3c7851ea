"""Training the ResNet on samples of scenes, and its features at those samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.engine.sources import Source
from cloudmask_core.features.network import Network
from cloudmask_core.features.recipe import PATCH, PATCHES, Recipe
from cloudmask_core.io.stream import Progress, no_progress
from cloudmask_core.models.linear import Linear
from cloudmask_core.models.starter import FOLDER, RESNET, load_starter
from cloudmask_core.sensors.missions import DEFAULT_BANDS
from cloudmask_core.training.resnet import fit_resnet
from cloudmask_core.training.samples import Samples, gather, visit
from cloudmask_core.training.task import Task

TILE = 64  # the dense form learns from squares of this side, which divides that of a block
MOST_VALUES = 50_000_000  # in all the squares together


def train_resnet(
    sources: Sequence[Source], recipe: Recipe, samples: Samples, task: Task, form: str, fresh: bool
) -> tuple[Network, Linear]:
    """Fit to `samples`, whose labels and weights are those of `task`.

    Unless it is to be `fresh`, it goes on from the bundled ResNet where that suits the recipe.
    """
    start = None
    if not fresh and (form, recipe.bands, recipe.correction) == ("dense", DEFAULT_BANDS, "none"):
        start = load_starter(FOLDER / RESNET).recipe.resnet
    if form == "patch":
        centres = np.column_stack([range(len(samples)), np.full((len(samples), 2), PATCH // 2)])
        patches = _patches(sources, recipe, samples)
        return fit_resnet(replace(task, samples=centres), patches, recipe.bands, form, start)

    keys = np.stack([samples.scenes, samples.rows // TILE, samples.columns // TILE])
    home = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
    # Of too many squares, those that hold the most weight are the likeliest to stay.
    draw = np.random.default_rng(task.seed).exponential(size=home.max() + 1)
    order = np.argsort(np.argsort(draw / np.bincount(home, task.weights)))
    kept = order[home] < MOST_VALUES // (TILE**2 * len(recipe.bands))
    samples, home = samples[kept], order[home][kept]
    images = np.full((home.max() + 1, len(recipe.bands), TILE, TILE), np.nan, np.float16)

    def cut_out(inside: Array, block: Window, planes: Planes, _: Array) -> None:
        for sample in inside[np.unique(home[inside], return_index=True)[1]]:
            top = samples.rows[sample] // TILE * TILE - block.row_off
            left = samples.columns[sample] // TILE * TILE - block.col_off
            piece = planes[:, top : top + TILE, left : left + TILE]
            images[home[sample], :, : piece.shape[1], : piece.shape[2]] = piece

    visit(sources, recipe.with_groups("S"), samples, cut_out, no_progress)
    places = np.column_stack([home, samples.rows % TILE, samples.columns % TILE])
    task = replace(task, samples=places, labels=task.labels[kept], weights=task.weights[kept])
    return fit_resnet(task, images, recipe.bands, form, start)


def deep_planes(
    sources: Sequence[Source], recipe: Recipe, samples: Samples, progress: Progress
) -> Array:
    """Return group Deep at the samples. The patch form is too slow to run on whole blocks."""
    if recipe.resnet and recipe.resnet.form == "patch":
        return recipe.resnet.on_patches(_patches(sources, recipe, samples))
    return gather(sources, recipe.with_groups("Deep"), samples, progress)[0]


def _patches(sources: Sequence[Source], recipe: Recipe, samples: Samples) -> Array:
    planes, _ = gather(sources, recipe.with_groups(PATCHES), samples, no_progress)
    return planes.reshape(len(samples), len(recipe.bands), PATCH, PATCH)
