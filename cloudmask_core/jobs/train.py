"""`train`: scenes and labels to a validated model."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import parse_groups
from cloudmask_core.io.output import PAGES, Outputs
from cloudmask_core.io.stream import Progress, part_of
from cloudmask_core.masks.scores import Scores
from cloudmask_core.models.model import Model, save_model
from cloudmask_core.options import Train
from cloudmask_core.reports.training import Against, which_is_better, write_training_report
from cloudmask_core.training.baseline import bundled_predictions, pictures
from cloudmask_core.training.importance import importance
from cloudmask_core.training.sampling import quotas
from cloudmask_core.training.study import Study

SAMPLING_SHARE = 0.2  # of the progress bar
FOLD_SAMPLES = 40_000  # more would take most of the time, and hardly move the scores


@dataclass(frozen=True)
class TrainResult:
    """`labelled` and `samples` count pixels by class: those there were, and those that were drawn.

    `validation` scores held-out samples, if any were. `skipped` counts what was left out, by cause.
    `bundled` scores the bundled model on the same samples, and `verdict` says which is better.
    """

    output: str
    report: str | None
    labelled: dict[str, int]
    samples: dict[str, int]
    skipped: dict[str, int]
    validated_by: str | None
    validation: Scores | None
    bundled: Scores | None = None
    verdict: str | None = None


@job(Train)
def train(options: Train) -> TrainResult:
    """Train on pairs of a scene and its label raster or layer, and write the model file.

    The classes are the finest that every legend can tell apart. `features` may be a whole `Recipe`.
    The model is fitted to all samples; other fits, each with a part held out, give the validation.
    """
    features = options.features
    if options.classifier == "resnet":
        features = features or "Deep"
        if isinstance(features, str) and parse_groups(features) != "Deep":
            raise CloudmaskError(
                f"The ResNet makes its own features: leave {spell('features')} out."
            )
    study = Study(options.scenes, options.labels, features, options)
    with Outputs(study.files) as outputs:
        path = outputs.add(options.output)
        page = outputs.add(options.report, PAGES) if options.report else None
        study.draw(part_of(options.progress, 0, SAMPLING_SHARE))
        rest = part_of(options.progress, SAMPLING_SHARE, 1 - SAMPLING_SHARE)
        model, method, predicted, weights = _fit(study, options.classifier, bool(page), rest)
        held = predicted >= 0
        scores = study.scores(predicted, held) if method else None
        theirs = bundled_predictions(study) if method else None
        bundled = None if theirs is None else study.scores(theirs, held)
        verdict = which_is_better(scores, bundled) if scores and bundled else None
        checked = {"validated_by": method, "validation": scores and asdict(scores)}
        save_model(model := replace(model, provenance={**model.provenance, **checked}), path)
        if page:
            against = Against(verdict, bundled, list(pictures(study, model)))
            write_training_report(
                page, model, study.labelled, study.skipped, scores, weights, against
            )
    options.progress(1)
    counts = study.labelled, study.drawn, study.skipped
    return TrainResult(
        outputs.final(path), outputs.final_if(page), *counts, method, scores, bundled, verdict
    )


def _fit(
    study: Study, classifier: str, weigh: bool, progress: Progress
) -> tuple[Model, str | None, Array, dict[str, float]]:
    """Return the model, how it was validated, each held-out sample's class, and the planes' worth.

    The class is -1 for the other samples. The worth is found only with `weigh`.
    """
    kind, folds = study.folds()
    method = f"held-out {kind}, {len(folds)} folds"
    if study.trains_resnet:  # which takes too long to do for every fold
        method, folds = f"held-out {kind}, one of {len(folds)} folds", folds[:1]
    elif study.recipe.resnet:
        method += "; the stack's ResNet may have seen them"
    labels, share = study.samples.labels, 1 / (len(folds) + 1)
    predicted, worth = np.full(len(labels), -1), []
    for number, held in enumerate([*folds, np.zeros(len(labels), bool)]):
        step, slow = part_of(progress, number * share, share), 0.8 * study.trains_resnet
        table = study.table(~held, part_of(step, 0, slow))
        learnt = _thinned(~held, labels) if held.any() else ~held
        rest = part_of(step, slow, 1 - slow)
        model = study.fit(table, study.recipe.groups, classifier, learnt, rest)
        if held.any():
            predicted[held] = table.predict(model, held).argmax(axis=0)
        if weigh and (held.any() or not folds):
            judged = held if folds else ~held
            worth.append(
                importance(model, table.columns(model.plane_names, judged), labels[judged])
            )
    planes = dict.fromkeys(name for each in worth for name in each)
    mean = {name: sum(each.get(name, 0) for each in worth) / len(worth) for name in planes}
    return model, method if folds else None, predicted, mean


def _thinned(chosen: Array, labels: Array) -> Array:
    """Keep `FOLD_SAMPLES` of the chosen samples, shared evenly over the classes."""
    kept, rng = np.zeros_like(chosen), np.random.default_rng(0)
    for label, quota in enumerate(quotas(np.bincount(labels[chosen])[None], FOLD_SAMPLES)[0]):
        kept[rng.choice(np.flatnonzero(chosen & (labels == label)), quota, replace=False)] = True
    return kept
