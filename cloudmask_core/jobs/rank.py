"""`rank`: feature sets against classifiers, on the same samples and folds."""

import io
import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from itertools import combinations, product
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.engine.stacks import Stack, find_input
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import parse_groups
from cloudmask_core.io.files import PathName
from cloudmask_core.io.lists import listed
from cloudmask_core.io.output import PAGES, Outputs
from cloudmask_core.io.stream import Progress, no_progress, part_of
from cloudmask_core.models import starter
from cloudmask_core.models.model import NETWORK, save_model
from cloudmask_core.options import TRAINING_FEATURES, Rank, StudyOptions
from cloudmask_core.reports.ranking import BUNDLED, Entry, write_ranking_page, write_ranking_table
from cloudmask_core.training.baseline import bundled_predictions
from cloudmask_core.training.pairing import labelled_scenes
from cloudmask_core.training.study import Study, usual_groups

log = logging.getLogger(__name__)

PAPER_SETS = ["+".join(some) for size in range(1, 5) for some in combinations("SBGM", size)]


@dataclass(frozen=True)
class RankResult:
    """`entries` are in order of balanced accuracy, the best first. One is the bundled model."""

    output: str
    table: str | None
    best_model: str | None
    validated_by: str
    entries: list[Entry]


@job(Rank)
def rank(options: Rank) -> RankResult:
    """Validate every feature set with every classifier, and write an HTML report or a CSV."""
    sets = [
        parse_groups(s)
        for text in listed(options.features or [])
        for s in text.split(";")
        if s.strip()
    ]
    sets = sets or _usual_sets(labelled_scenes(options.scenes, options.labels), options)
    rivals = _rivals(sets, listed(options.classifier))
    study = Study(options.scenes, options.labels, "+".join(groups for groups, _ in rivals), options)
    with Outputs(study.files) as outputs:
        report = outputs.add(options.output, (*PAGES, ".csv"))
        sheet = outputs.add(options.table, (".csv",)) if options.table else None
        winner = outputs.add(options.best_model) if options.best_model else None
        study.draw(part_of(options.progress, 0, 0.05))
        kind, folds = study.folds()
        if not folds:
            raise CloudmaskError(
                "Ranking needs two folds or more, and two classes that lie in two places each."
            )
        method = f"held-out {kind}, {len(folds)} folds"
        entries = contest(study, rivals, folds, part_of(options.progress, 0.05, 0.9))
        if (predicted := bundled_predictions(study)) is not None:
            megabytes = (starter.FOLDER / starter.FOUR_BANDS).stat().st_size / 1e6
            scores = study.scores(predicted, np.any(folds, axis=0))
            entries.append(Entry(BUNDLED, NETWORK, scores, 0, 0, megabytes))
        entries.sort(key=lambda entry: -(entry.scores.balanced_accuracy or 0))
        for path in filter(None, (report, sheet)):
            if path.suffix.lower() == ".csv":
                write_ranking_table(path, entries)
            else:
                write_ranking_page(path, entries, study.recipe, study.drawn, method)
        if winner:
            _save(study, entries[0], method, winner)
    options.progress(1)
    others = outputs.final_if(sheet), outputs.final_if(winner)
    return RankResult(outputs.final(report), *others, method, entries)


def _usual_sets(scenes: Sequence[PathName], options: StudyOptions) -> list[str]:
    first = find_input(scenes[0], options) if scenes else None
    if isinstance(first, Stack):
        sets = [
            s
            for s in (TRAINING_FEATURES, *PAPER_SETS, "Deep")
            if all(map(first.recipe.uses, s.split("+")))
        ]
        return sets or [first.recipe.groups]
    sets = [usual_groups(options), *PAPER_SETS]
    if find_spec("torch") is None:
        log.warning("Deep is left out, as it needs torch: install the deep extra to rank it.")
        return sets
    return [*sets, "Deep"]


def _rivals(sets: Sequence[str], classifiers: Sequence[str]) -> list[tuple[str, str]]:
    """The ResNet goes only with its own features."""
    pairs = (("Deep" if c == "resnet" else s, c) for s, c in product(sets, classifiers))
    return list(dict.fromkeys(pairs))


def contest(
    study: Study, rivals: Sequence[tuple[str, str]], folds: Sequence[Array], progress: Progress
) -> list[Entry]:
    """Score pairs of feature groups and a classifier on held-out samples."""
    predicted = np.zeros((len(rivals), len(study.samples)), np.uint8)
    costs = np.zeros((len(rivals), 3))  # seconds to fit, seconds to predict, and bytes
    slow = 0.4 * study.trains_resnet
    for number, held in enumerate(folds):
        step, began = part_of(progress, number / len(folds), 1 / len(folds)), time.perf_counter()
        table = study.table(~held, part_of(step, 0, slow))
        resnet_seconds = time.perf_counter() - began
        for index, (groups, classifier) in enumerate(rivals):
            began = time.perf_counter()
            model = study.fit(table, groups, classifier, ~held, no_progress)
            fitting = time.perf_counter() - began + resnet_seconds * model.recipe.uses("Deep")
            planes = np.ascontiguousarray(table.columns(model.plane_names, held).T)
            model.probabilities(planes[:, :1])  # which arranges the trees for their kernel
            began = time.perf_counter()
            predicted[index, held] = model.probabilities(planes).argmax(axis=0)
            predicting = time.perf_counter() - began
            save_model(model, file := io.BytesIO())
            costs[index] += fitting, predicting, file.getbuffer().nbytes
            step(slow + (1 - slow) * (index + 1) / len(rivals))
    costs /= len(folds), np.sum(folds) / 1e6, len(folds) * 1e6
    tested = np.any(folds, axis=0)
    return [
        Entry(*rival, study.scores(classes, tested), *cost)
        for rival, classes, cost in zip(rivals, predicted, costs.tolist(), strict=True)
    ]


def _save(study: Study, best: Entry, method: str, path: Path) -> None:
    if best.features == BUNDLED:
        log.warning("No trained model beats the bundled one, so that is what is saved.")
        bands = find_input(study.scenes[0], study.options).bands
        shutil.copyfile(starter.starter_for(bands), path)
        return
    everything = np.ones(len(study.samples), bool)
    table = study.table(everything, no_progress) if "Deep" in best.features else study.shallow
    model = study.fit(table, best.features, best.classifier, everything, no_progress)
    checked = {"validated_by": f"{method}; chosen by that score", "validation": asdict(best.scores)}
    save_model(replace(model, provenance={**model.provenance, **checked}), path)
