"""From a network to the two model files, through the product's own `train`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from cloudmask_core.features.network import Network
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import create_raster
from cloudmask_core.jobs import train
from cloudmask_core.masks.codes import LEGEND_TAG, Code
from cloudmask_core.models import starter
from cloudmask_core.models.model import load_model, save_model
from cloudmask_core.sensors.missions import DEFAULT_BANDS
from scripts.starter.compose import Composer
from scripts.starter.corpus import BANDS, CIRRUS, SWIR1, SWIR2, WORKING_SIZE
from scripts.starter.patches import SIDE, Dice
from scripts.starter.targets import codes

ACROSS, GAP = 14, 64  # patches lie in a mosaic, with the network's reach of nodata between them
SAMPLES, ROUNDS, RESNET_ROUNDS = 600_000, 8, 300
# The trainer weighs all classes alike. These are the odds that we want instead.
PRIORS: dict[int, float] = {
    Code.LOW_CLOUD: 1.0,
    Code.HIGH_CLOUD: 0.45,
    Code.SHADOW: 0.5,
    Code.GROUND: 1.5,
    Code.WATER: 0.5,
    Code.SNOW: 0.1,
}
# For each model, the bands that its mosaics lack.
MOSAICS: dict[str, list[list[int]]] = {
    starter.FOUR_BANDS: [[CIRRUS, SWIR1, SWIR2]] * 4,
    starter.SWIR: [[], [], [CIRRUS], [CIRRUS], [CIRRUS, SWIR2]],
}
PROVENANCE = {
    "software": "Cloudmask, scripts/build_starter.py",
    "labels": "Mostly model-labelled or composited; see docs/model-card.md for sources and credit.",
}


def assemble(composer: Composer, network: Network | None, folder: Path, seed: int) -> None:
    """Write both models. With no network, they are trees on S+C: the baseline that it replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    dice = Dice(seed)
    for name in MOSAICS:
        bands = BANDS if name == starter.SWIR else DEFAULT_BANDS
        optional = tuple(band for band in ("B10", "B11", "B12") if band in bands)
        groups, rounds = ("N", ROUNDS) if network else ("S+C", 100)
        recipe = Recipe(bands, groups, WORKING_SIZE, optional, network=network)
        settings: dict[str, Any] = {"samples": SAMPLES, "rounds": rounds, "folds": 0, "seed": seed}
        with tempfile.TemporaryDirectory() as scratch:
            scenes, labels = _mosaics(composer, dice, name, Path(scratch))
            train(scenes, labels, folder / name, features=recipe, offset=0, **settings)
        _finish(folder / name)


def assemble_resnet(composer: Composer, folder: Path, seed: int) -> None:
    """Write the dense ResNet that users' own start from, and that stacks use by default."""
    with tempfile.TemporaryDirectory() as scratch:
        scenes, labels = _mosaics(composer, Dice(seed), starter.FOUR_BANDS, Path(scratch))
        path = folder / starter.RESNET
        settings: dict[str, Any] = {"samples": SAMPLES, "rounds": RESNET_ROUNDS, "folds": 0}
        # The preset is what starts a ResNet from random weights.
        settings |= {"preset": "paper", "resnet_form": "dense", "correction": "none"}
        settings |= {"resolution": WORKING_SIZE, "classifier": "resnet", "offset": 0, "seed": seed}
        train(scenes, labels, path, **settings)
    _finish(path)


def _finish(path: Path) -> None:
    """Set the odds of the classes, and name the real sources in place of the mosaics."""
    model = load_model(path)
    bias = model.scorer.bias + np.log([PRIORS[code] for code in model.classes])
    provenance = PROVENANCE | {key: model.provenance[key] for key in ("samples", "seed")}
    save_model(replace(model, scorer=replace(model.scorer, bias=bias), provenance=provenance), path)


def _mosaics(composer: Composer, dice: Dice, name: str, folder: Path) -> list[tuple[Path, ...]]:
    """Write the mosaics of one model; return their scenes, and their labels."""
    pairs = [
        _write_mosaic(composer, dice, absent, folder / str(number))
        for number, absent in enumerate(MOSAICS[name])
    ]
    return list(zip(*pairs, strict=True))


def _write_mosaic(
    composer: Composer, dice: Dice, absent: list[int], stem: Path
) -> tuple[Path, Path]:
    kept = [band for band in range(len(BANDS)) if band not in absent]
    size = ACROSS * (SIDE + GAP)
    image = np.full((len(kept), size, size), np.nan, np.float32)
    labels = np.zeros((1, size, size), np.uint8)
    for top, left in np.array(list(np.ndindex(ACROSS, ACROSS))) * (SIDE + GAP):
        patch, targets = composer.patch(dice)
        while np.isnan(patch[kept]).all(axis=(1, 2)).any():
            patch, targets = composer.patch(dice)
        place = np.s_[:, top : top + SIDE, left : left + SIDE]
        image[place], labels[place] = np.maximum(patch[kept], 1e-4), codes(targets)
    grid = Grid(CRS.from_epsg(32631), Affine.scale(WORKING_SIZE, -WORKING_SIZE), size, size, None)
    paths = stem.with_suffix(".tif"), stem.with_suffix(".labels.tif")
    with create_raster(paths[0], grid, [BANDS[b] for b in kept], "float32", np.nan, {}) as dataset:
        dataset.write(image)
    legend = {LEGEND_TAG: "cloudmask"}
    with create_raster(paths[1], grid, ["class"], "uint8", Code.NODATA, legend) as dataset:
        dataset.write(labels)
    return paths
