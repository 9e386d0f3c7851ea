"""Accuracy figures from a confusion matrix. A figure that is undefined is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array


@dataclass(frozen=True)
class ClassScores:
    """User's accuracy is precision, and producer's accuracy is recall."""

    users_accuracy: float | None
    producers_accuracy: float | None
    f1: float | None
    iou: float | None


@dataclass(frozen=True)
class Scores:
    """`confusion` has a row for each class of the reference, and a column for each predicted."""

    confusion: list[list[int]]
    total: int
    accuracy: float | None
    balanced_accuracy: float | None
    kappa: float | None
    classes: dict[str, ClassScores]


def score(confusion: Array, names: Sequence[str]) -> Scores:
    """Score a matrix of counts. Balanced accuracy averages over the classes in the reference."""
    matrix = confusion.astype(np.float64)
    hits, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    total, chance = matrix.sum(), actual @ predicted
    return Scores(
        confusion.tolist(),
        int(total),
        _ratio(hits.sum(), total),
        _ratio((hits / np.maximum(actual, 1)).sum(), np.count_nonzero(actual)),
        _ratio(total * hits.sum() - chance, total * total - chance),
        {
            name: ClassScores(
                _ratio(hit, said),
                _ratio(hit, real),
                _ratio(2 * hit, real + said),
                _ratio(hit, real + said - hit),
            )
            for name, hit, real, said in zip(names, hits, actual, predicted, strict=True)
        },
    )


def _ratio(above: Any, below: Any) -> float | None:
    return float(above / below) if below else None
