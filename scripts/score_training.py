"""Score what users train and refine, on the chips that people labelled.

python -m scripts.score_training DATA WORK [classifiers] [rank] [dos1] [refine]

WORK is a folder for files on the way. The installed network has learnt from these chips.
"""

import argparse
import json
import logging
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.features import shapes
from scipy import ndimage

from cloudmask_core import jobs
from cloudmask_core.arrays import Array
from cloudmask_core.jobs.rank import PAPER_SETS
from cloudmask_core.models.model import load_model
from cloudmask_core.models.starter import FOLDER, starter_for
from cloudmask_core.options import (
    CLASSIFIERS,
    CORRECTIONS,
    RESNET_FORMS,
    TRAINING_FEATURES,
    TRAINING_FEATURES_OF_ANY_BANDS,
)
from scripts.labelled import Labelled, labelled_chips, print_table, read, scores, tally

FOLDS, POLYGONS, DRAWS = 3, 10, 3
CARRIED = 2  # of a chip's refined models, which mask all the other chips too
SOURCES = ("drivendata", "landsat8-biome")


def cloud_chips(data: Path) -> list[Labelled]:
    """Return the chips whose clouds are labelled."""
    return [chip for chip in labelled_chips(data) if chip.source in SOURCES]


def inputs(chips: list[Labelled]) -> dict[str, Any]:
    """Return the arguments of `train` or `rank` for some chips."""
    return {
        "scenes": [chip.scene for chip in chips],
        "labels": [chip.labels for chip in chips],
        "legend": [chip.legend for chip in chips],
        "offset": 0,
    }


def blue(chip: Labelled) -> Array:
    """Return the digital numbers of B02."""
    return read(chip.scene / "B02.tif" if chip.scene.is_dir() else chip.scene)


def blue_threshold(chips: list[Labelled]) -> Callable[[Labelled], Array]:
    """Return the masker whose threshold is best on these chips, each counting alike."""

    def merit(level: int) -> float:
        matrices = [tally(chip.truth(), blue(chip) > level) for chip in chips]
        return scores(np.sum([1e6 * m / m.sum() for m in matrices], axis=0)).balanced_accuracy or 0

    best = max(range(800, 4000, 100), key=merit)
    return lambda chip: blue(chip) > best


def classifiers(data: Path, work: Path) -> None:
    """Print balanced accuracy over every pixel of the scenes that were left out."""
    chips = cloud_chips(data)
    sites = list(dict.fromkeys(chip.site for chip in chips))

    def trained(classifier: str, groups: str, **more: Any) -> Callable[[list[Labelled]], Any]:
        def fit(some: list[Labelled]) -> Callable[[Labelled], Array]:
            model, mask = work / "own.cloudmask", work / "mask.tif"
            settings: dict[str, Any] = {"features": groups, "folds": 0}
            jobs.train(**inputs(some), output=model, classifier=classifier, **settings | more)
            return lambda c: c.found(
                read(jobs.predict(c.scene, mask, model=model, offset=0).output)
            )

        return fit

    rivals: dict[str, Callable[..., Any]] = {"blue threshold": blue_threshold}
    for groups in TRAINING_FEATURES, TRAINING_FEATURES_OF_ANY_BANDS:
        rivals |= {f"{name}, {groups}": trained(name, groups) for name in CLASSIFIERS[:3]}
    for form in RESNET_FORMS:
        rivals[f"resnet, {form}"] = trained("resnet", "Deep", resnet_form=form)
    rows: list[list[object]] = [["", *SOURCES, "together"]]
    for name, fit in rivals.items():
        counts = {source: np.zeros((2, 2)) for source in SOURCES}
        for fold in range(FOLDS):
            held = [chip for chip in chips if sites.index(chip.site) % FOLDS == fold]
            masker = fit([chip for chip in chips if chip not in held])
            for chip in held:
                matrix = tally(chip.truth(), masker(chip))
                counts[chip.source] += 1e6 * matrix / matrix.sum()  # every chip counts alike
        matrices = *counts.values(), np.sum(list(counts.values()), axis=0)
        rows.append([name, *(100 * (scores(m).balanced_accuracy or 0) for m in matrices)])
    print_table(rows)


def rank(data: Path, work: Path) -> None:
    """Print the paper's Table 6. One chip stands for each scene, so that scenes are held out."""
    chips = list({chip.site: chip for chip in cloud_chips(data)}.values())
    result = jobs.rank(**inputs(chips), output=work / "rank.html", table=work / "rank.csv")
    found = {(entry.features, entry.classifier): entry for entry in result.entries}
    names = CLASSIFIERS[:3]
    rows: list[list[object]] = [["features", *names, "kappa", "training (s)", "size (MB)"]]
    for groups in *PAPER_SETS, "Deep":
        entries = [found[groups, name] for name in names]
        rows.append([groups, *(100 * (entry.scores.accuracy or 0) for entry in entries)])
        rows[-1] += [
            " / ".join(f"{entry.scores.kappa:.2f}" for entry in entries),
            " / ".join(f"{entry.training_seconds:.1f}" for entry in entries),
            " / ".join(f"{entry.megabytes:.2f}" for entry in entries),
        ]
    print_table(rows)


def dos1(data: Path, work: Path) -> None:
    """Print accuracy with and without DOS1, on the top-of-atmosphere chips."""
    chips = [chip for chip in cloud_chips(data) if chip.level == "l1c"]
    rows: list[list[object]] = [["correction", *CLASSIFIERS[:3]]]
    for correction in CORRECTIONS:
        settings: dict[str, Any] = {"features": "S+B+G+M", "correction": correction}
        entries = jobs.rank(**inputs(chips), output=work / "dos1.html", **settings).entries
        accuracy = {entry.classifier: 100 * (entry.scores.accuracy or 0) for entry in entries}
        rows.append([correction, *(accuracy[name] for name in CLASSIFIERS[:3])])
    print_table(rows)


def _errors(chip: Labelled, work: Path, model: Path | None) -> Array:
    mask = jobs.predict(chip.scene, work / "mask.tif", model=model, offset=0).output
    return np.asarray(chip.found(read(mask)) != chip.truth())


def _refined(
    chip: Labelled, work: Path, over_mistakes: bool
) -> Iterator[tuple[float, float, Path]]:
    """Yield the share of errors before and after, in the half not drawn in, and the new model."""
    truth, square = chip.truth(), np.ones((9, 9) if chip.source == "drivendata" else (3, 3))
    before = _errors(chip, work, None)
    pure = ndimage.binary_erosion(truth, square) | ndimage.binary_erosion(~truth, square)
    for draw in range(2 * DRAWS):
        half = (np.indices(truth.shape)[1] < truth.shape[1] // 2) == draw % 2
        places = np.argwhere(half & pure & (before | (not over_mistakes)))
        if len(places) < POLYGONS or before[~half].mean() < 0.005:
            continue
        centres = np.zeros_like(truth)
        centres[*np.random.default_rng(draw).choice(places, POLYGONS, replace=False).T] = True
        drawn = np.where(ndimage.binary_dilation(centres, square), truth, 255).astype(np.uint8)
        labels, output = _polygons(drawn, chip, work), work / "refined.cloudmask"
        legend = "shadow" if chip.legend == "shadow" else "binary"
        jobs.refine(chip.scene, labels, output, legend=legend, offset=0)
        yield before[~half].mean(), _errors(chip, work, output)[~half].mean(), output


def _polygons(drawn: Array, chip: Labelled, work: Path) -> Path:
    with rasterio.open(chip.labels) as labels:
        found, crs = shapes(drawn, drawn < 255, transform=labels.transform), str(labels.crs)
    features = [{"type": "Feature", "geometry": g, "properties": {"class": v}} for g, v in found]
    layer = {"type": "FeatureCollection", "features": features}
    path = work / "drawn.geojson"
    path.write_text(json.dumps(layer | {"crs": {"type": "name", "properties": {"name": crs}}}))
    return path


def refine(data: Path, work: Path) -> None:
    """Print how far errors fall, where at least 0.5 % of the other half was wrong."""
    chips = labelled_chips(data)

    @cache
    def unrefined(chip: Labelled, like: str) -> float:
        return float(_errors(chip, work, FOLDER / like).mean())

    rows: list[list[object]] = [["polygons", "trials", "mean fall", "median", "pooled", "worse"]]
    rows[0] += "cost another chip 2 points", "the worst cost"
    for name, over_mistakes in ("over mistakes", True), ("at random", False):
        trials = []
        for chip in chips:
            for number, (*errors, model) in enumerate(_refined(chip, work, over_mistakes)):
                like = starter_for(load_model(model).recipe.bands).name
                others = [c for c in cloud_chips(data) if c != chip and number < CARRIED]
                losses = (_errors(c, work, model).mean() - unrefined(c, like) for c in others)
                cost = max(losses, default=np.nan)
                trials.append([*errors, 100 * cost])
        before, after, costs = np.transpose(trials)
        falls, pooled = 100 * (1 - after / before), 100 * (1 - after.sum() / before.sum())
        rows.append([name, len(trials), falls.mean(), np.median(falls), pooled, np.sum(falls < -5)])
        rows[-1] += f"{np.sum(costs > 2)} of {np.isfinite(costs).sum()}", np.nanmax(costs)
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classifiers, rank, dos1, refine)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.parts:
        parts[name](arguments.data, arguments.work)
