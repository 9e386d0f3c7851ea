"""The linear SVM: LIBLINEAR trains it, through scikit-learn."""

import warnings
from typing import Any

import numpy as np

from cloudmask_core.models.linear import Linear
from cloudmask_core.training.task import Task

COST = 30.0  # LIBLINEAR's C times the number of pixels, so that more pixels change no default
MOST_SAMPLES = 50_000  # a plane needs no more to settle, and LIBLINEAR copies them at 16 bytes each
SHARPNESS = 3.0  # margins times this pass for logits; it changes no pixel's best class
ABSENT = -1e3


def fit(task: Task) -> Linear:
    """Fit one class against the rest, on standardised planes."""
    if len(present := np.unique(task.labels)) == 1:
        bias = np.where(np.arange(task.classes) == present[0], 0, ABSENT)
        return Linear(np.array([0]), np.zeros(1), np.zeros((1, task.classes)), bias)
    return from_pipeline(run_svm(task), task.classes)


def run_svm(task: Task) -> Any:
    """Return scikit-learn's own model."""
    from sklearn import exceptions, impute, pipeline, preprocessing, svm  # noqa: PLC0415 - slow

    # Every class keeps its weight when the larger ones are thinned.
    counts = np.bincount(task.labels)[task.labels]
    chance = np.minimum(MOST_SAMPLES / len(np.unique(task.labels)) / counts, 1)
    kept = np.random.default_rng(task.seed).random(len(chance)) < chance
    steps = pipeline.make_pipeline(
        preprocessing.StandardScaler(),
        impute.SimpleImputer(strategy="constant", fill_value=0, keep_empty_features=True),
        svm.LinearSVC(C=COST / len(chance), dual=False, tol=1e-3),
    )
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        weights = (task.weights / chance)[kept]
        steps.fit(task.samples[kept], task.labels[kept], linearsvc__sample_weight=weights)
    task.progress(1)
    return steps


def from_pipeline(steps: Any, classes: int) -> Linear:
    """Fold the scaling into the weights. Of two classes, only the second is scored."""
    scaler, machine = steps[0], steps[-1]
    weight, bias = np.zeros((len(scaler.mean_), classes)), np.full(classes, ABSENT)
    scored, bias[machine.classes_] = machine.classes_[-len(machine.coef_) :], 0
    weight[:, scored] = SHARPNESS * (machine.coef_ / scaler.scale_).T
    bias[scored] = SHARPNESS * machine.intercept_
    return Linear(np.arange(len(weight)), np.nan_to_num(scaler.mean_), np.nan_to_num(weight), bias)
