"""Rebuild the bundled sky model: python -m scripts.build_sky DATA

It learns from CCSN alone. That has no clear sky, so the class is made of the photos' cloudless
patches and of simulated skies. The new model's score on the other set of photos comes last.
"""

import argparse
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np

from cloudmask_core import __version__, jobs
from cloudmask_core.arrays import Array
from cloudmask_core.io.tables import read_table
from cloudmask_core.sky import hub, softmax
from cloudmask_core.sky.examples import Examples, folds
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.model import BUNDLED, SkyModel, save_sky_model
from cloudmask_core.sky.photos import read_photo
from cloudmask_core.sky.predictions import Predictions
from cloudmask_core.sky.uncertainty import fit_uncertainty, typical_skies
from scripts.labelled import print_table
from scripts.sky.views import as_another_camera, clear_patch, clear_sky

CLEAR, SIMULATED = "clear_sky", 250
PENALTY = 1e-3  # ten times that of a user's model, as this one meets only other cameras


def described(data: Path) -> tuple[list[str], Array]:
    """Return each example's class and descriptor."""
    with SkyMethod().recipe.running() as describe, ThreadPoolExecutor() as pool:

        def of_photo(number: int, path: Path) -> list[tuple[str, Array]]:
            pixels, rng = read_photo(path).pixels, np.random.default_rng(number)
            patch = clear_patch(pixels)
            more = [] if patch is None else [(CLEAR, describe(as_another_camera(patch, rng)))]
            return [(path.parent.name, describe(pixels)), *more]

        def simulated(number: int) -> tuple[str, Array]:
            rng = np.random.default_rng(number)
            return CLEAR, describe(as_another_camera(clear_sky(rng), rng))

        paths = sorted(data.glob("sky/ccsn/*/*.*"))
        found = [each for some in pool.map(of_photo, range(len(paths)), paths) for each in some]
        names, values = zip(*found, *pool.map(simulated, range(SIMULATED)), strict=True)
    return list(names), np.array(values)


def build(names: list[str], values: Array) -> SkyModel:
    """Fit the head, and calibrate it on five folds."""
    classes, labels = np.unique(names, return_inverse=True)
    examples = Examples(values, labels, np.zeros(len(labels), bool))
    predictions = Predictions(classes.tolist(), [], labels)
    for held in folds(labels, examples.new, 5, 0):
        head = softmax.fit(examples[~held], len(classes), PENALTY)
        predictions.add(held, *head.classify(values[held]))
    method = SkyMethod()
    provenance = {
        "software": f"Cloudmask {__version__}",
        "method": method.method,
        "weights": {"dinov2": "@".join(hub.RELEASES["dinov2"][:2])},
        "views": ["CCSN (Zhang, Liu, Zhang and Song 2018), and simulated clear skies"],
        "validation": predictions.scores and asdict(predictions.scores),
    }
    uncertainty = fit_uncertainty(
        [], typical_skies(values), predictions.confidence, predictions.right
    )
    head = softmax.fit(examples, len(classes), PENALTY)
    return SkyModel(
        method.recipe, 0, "linear", head, tuple(classes.tolist()), provenance, uncertainty
    )


def score(data: Path) -> None:
    """Print how often each class is found, and how often each band of confidence is right."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "types.csv")
        jobs.sky_classify(data / "sky/clouds_photos", table)
        columns = read_table(table, {"file"}.issubset, "file").columns
    truth = np.array([Path(file).parent.name for file in columns["file"]])
    right, sure = truth == columns["class"], np.array(columns["confidence"], float)
    parts = {"all": sure >= 0} | {name: truth == name for name in sorted(set(truth))}
    parts |= {f"from {n / 5}": np.floor(5 * sure) == n for n in np.unique(np.floor(5 * sure))}
    rows = [
        [n, int(p.sum()), 100 * right[p].mean(), 100 * sure[p].mean()] for n, p in parts.items()
    ]
    print_table([["", "photos", "right", "confidence"], *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    given = parser.parse_args().data
    logging.disable(logging.WARNING)
    save_sky_model(build(*described(given)), BUNDLED)
    score(given)
