"""`train`: scenes and labels to a validated model."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from cloudmask_core import choices
from cloudmask_core.arrays import Array
from cloudmask_core.classify.importance import importance
from cloudmask_core.classify.model import Model, save_model
from cloudmask_core.classify.sampling import quotas
from cloudmask_core.errors import CloudmaskError, check_choice
from cloudmask_core.features.recipe import Recipe, parse_groups
from cloudmask_core.jobs.study import Study, StudyOptions
from cloudmask_core.masks.scores import Scores, score
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.gdal import gdal_settings
from cloudmask_core.raster.output import PAGES, Outputs
from cloudmask_core.raster.stream import Progress, no_progress, part_of, thread_count
from cloudmask_core.reports.training import write_training_report

log = logging.getLogger(__name__)

SAMPLING_SHARE = 0.2  # of the progress bar
FOLD_SAMPLES = 40_000  # more would take most of the time, and hardly move the scores


@dataclass(frozen=True)
class TrainResult:
    """`labelled` and `samples` count pixels by class: those there were, and those that were drawn.

    `validation` scores held-out samples, if any were. `skipped` counts what was left out, by cause.
    """

    output: str
    report: str | None
    labelled: dict[str, int]
    samples: dict[str, int]
    skipped: dict[str, int]
    validated_by: str | None
    validation: Scores | None


def train(
    scenes: PathName | Sequence[PathName],
    labels: PathName | Sequence[PathName],
    output: PathName,
    *,
    features: str | Recipe | None = None,
    classifier: str = choices.CLASSIFIERS[0],
    report: PathName | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> TrainResult:
    """Train on pairs of a scene and its label raster or layer, and write the model file.

    `options` are the fields of `StudyOptions`. The classes are the finest that every legend can
    tell apart. `features` default to the first stack's, or else to S+N; a whole `Recipe` may be
    given instead. The model is fitted to all samples; other fits, each with a part held out, give
    the validation.
    """
    settings = StudyOptions(**options)
    check_choice("--classifier", classifier, choices.CLASSIFIERS)
    if classifier == "resnet":
        features = features or "Deep"
        if isinstance(features, str) and parse_groups(features) != "Deep":
            raise CloudmaskError("The ResNet makes its own features: leave --features out.")
    with gdal_settings(thread_count(settings.threads)):
        study = Study(scenes, labels, features, settings)
        with Outputs(study.files) as outputs:
            path = outputs.add(output)
            page = outputs.add(report, PAGES) if report else None
            study.draw(part_of(progress, 0, SAMPLING_SHARE))
            rest = part_of(progress, SAMPLING_SHARE, 1 - SAMPLING_SHARE)
            model, method, scores, weights = _fit(study, classifier, bool(page), rest)
            checked = {"validated_by": method, "validation": scores and asdict(scores)}
            save_model(model := replace(model, provenance={**model.provenance, **checked}), path)
            if page:
                write_training_report(page, model, study.labelled, study.skipped, scores, weights)
    progress(1)
    counts = study.labelled, study.drawn, study.skipped
    return TrainResult(outputs.final(path), outputs.final_if(page), *counts, method, scores)


def _fit(
    study: Study, classifier: str, weigh: bool, progress: Progress
) -> tuple[Model, str | None, Scores | None, dict[str, float]]:
    """Return the model, how it was validated, its scores, and with `weigh` the planes' worth."""
    (kind, folds), names = study.folds(), list(study.classes.values())
    method = f"held-out {kind}, {len(folds)} folds"
    if study.trains_resnet:  # which takes too long to do for every fold
        method, folds = f"held-out {kind}, one of {len(folds)} folds", folds[:1]
    elif study.recipe.resnet:
        method += "; the stack's ResNet may have seen them"
    labels, share = study.samples.labels, 1 / (len(folds) + 1)
    confusion, worth = np.zeros((len(names), len(names)), np.int64), []
    for number, held in enumerate([*folds, np.zeros(len(labels), bool)]):
        step, slow = part_of(progress, number * share, share), 0.8 * study.trains_resnet
        table = study.table(~held, part_of(step, 0, slow))
        learnt = _thinned(~held, labels) if held.any() else ~held
        rest = part_of(step, slow, 1 - slow)
        model = study.fit(table, study.recipe.groups, classifier, learnt, rest)
        if held.any():
            np.add.at(confusion, (labels[held], table.predict(model, held).argmax(axis=0)), 1)
            for label in np.setdiff1d(labels[held], labels[~held]):
                log.warning(
                    "All the %s is in one place, so validation cannot find it.", names[label]
                )
        if weigh and (held.any() or not folds):
            judged = held if folds else ~held
            worth.append(
                importance(model, table.columns(model.plane_names, judged), labels[judged])
            )
    planes = dict.fromkeys(name for each in worth for name in each)
    mean = {name: sum(each.get(name, 0) for each in worth) / len(worth) for name in planes}
    return (model, method, score(confusion, names), mean) if folds else (model, None, None, mean)


def _thinned(chosen: Array, labels: Array) -> Array:
    """Keep `FOLD_SAMPLES` of the chosen samples, shared evenly over the classes."""
    kept, rng = np.zeros_like(chosen), np.random.default_rng(0)
    for label, quota in enumerate(quotas(np.bincount(labels[chosen])[None], FOLD_SAMPLES)[0]):
        kept[rng.choice(np.flatnonzero(chosen & (labels == label)), quota, replace=False)] = True
    return kept
