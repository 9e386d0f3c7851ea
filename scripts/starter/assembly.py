"""The bundled files: three maskers around one network, and the ResNet."""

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
from cloudmask_core.masks.codes import CLASS_NAMES, LEGEND_TAG, Code
from cloudmask_core.models import starter
from cloudmask_core.models.logits import LOGITS, Logits
from cloudmask_core.models.model import NETWORK, Model, load_model, save_model
from cloudmask_core.sensors.missions import DEFAULT_BANDS, SCL
from scripts.starter.compose import Composer
from scripts.starter.patches import SIDE, Dice
from scripts.starter.planes import BANDS
from scripts.starter.targets import codes

WORKING_SIZE = 30
BIASES = dict.fromkeys(LOGITS, 0.0) | {"shadow": 1.0}  # as the folds found best
ACROSS, GAP = 14, 64  # patches lie in a mosaic, with the network's reach of nodata between them
MOSAICS, SAMPLES, ROUNDS = 4, 600_000, 300
# The ResNet's trainer weighs all classes alike. These are the odds that we want instead.
PRIORS: dict[int, float] = {
    Code.LOW_CLOUD: 1.0,
    Code.HIGH_CLOUD: 0.45,
    Code.SHADOW: 0.5,
    Code.GROUND: 1.5,
    Code.WATER: 0.5,
    Code.SNOW: 0.1,
}
PROVENANCE = {
    "software": "Cloudmask, scripts/build_starter.py",
    "labels": "Mostly model-labelled or composited; see docs/model-card.md for sources and credit.",
}


def assemble(network: Network, folder: Path) -> None:
    """Write the maskers, which differ only in the bands that they ask for."""
    folder.mkdir(parents=True, exist_ok=True)
    scorer = Logits(np.arange(len(LOGITS)), np.array(list(BIASES.values())))
    for name, required, optional in (
        (starter.THREE_BANDS, BANDS[1:4], (SCL,)),
        (starter.FOUR_BANDS, BANDS[:4], (SCL,)),
        (starter.SWIR, BANDS[:4], (*BANDS[4:], SCL)),
    ):
        recipe = Recipe((*required, *optional), "N", WORKING_SIZE, optional, network=network)
        save_model(Model(recipe, CLASS_NAMES, (), NETWORK, scorer, PROVENANCE), folder / name)


def assemble_resnet(composer: Composer, folder: Path, seed: int) -> None:
    """Write the dense ResNet that users' own start from, and that stacks use by default."""
    with tempfile.TemporaryDirectory() as scratch:
        dice, stems = Dice(seed), [Path(scratch, str(number)) for number in range(MOSAICS)]
        scenes, labels = zip(*(_write_mosaic(composer, dice, stem) for stem in stems), strict=True)
        path = folder / starter.RESNET
        settings: dict[str, Any] = {"samples": SAMPLES, "rounds": ROUNDS, "folds": 0}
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


def _write_mosaic(composer: Composer, dice: Dice, stem: Path) -> tuple[Path, Path]:
    size = ACROSS * (SIDE + GAP)
    image = np.full((len(DEFAULT_BANDS), size, size), np.nan, np.float32)
    labels = np.zeros((1, size, size), np.uint8)
    for top, left in np.array(list(np.ndindex(ACROSS, ACROSS))) * (SIDE + GAP):
        patch, targets, _ = composer.patch(dice)
        place = np.s_[:, top : top + SIDE, left : left + SIDE]
        image[place], labels[place] = np.maximum(patch[: len(image)], 1e-4), codes(targets)
    grid = Grid(CRS.from_epsg(32631), Affine.scale(WORKING_SIZE, -WORKING_SIZE), size, size, None)
    paths = stem.with_suffix(".tif"), stem.with_suffix(".labels.tif")
    with create_raster(paths[0], grid, DEFAULT_BANDS, "float32", np.nan, {}) as dataset:
        dataset.write(image)
    legend = {LEGEND_TAG: "cloudmask"}
    with create_raster(paths[1], grid, ["class"], "uint8", Code.NODATA, legend) as dataset:
        dataset.write(labels)
    return paths
