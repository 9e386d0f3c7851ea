"""What a model said of labelled photos, as scores and as a part of a report."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.masks.scores import Scores, score
from cloudmask_core.sky.report import Shown

MOST_SHOWN = 48


class Predictions:
    """Collects the classes given to photos, perhaps many times over."""

    def __init__(self, classes: Sequence[str], paths: Sequence[Path], labels: Array) -> None:
        self._classes, self._paths, self._labels = classes, paths, labels
        self._confusion = np.zeros((len(classes),) * 2, np.int64)
        self.confidence, self.right = np.zeros(0), np.zeros(0, bool)  # of every prediction
        self._mistakes: dict[int, tuple[float, int]] = {}

    def add(self, chosen: Array, predicted: Array, confidence: Array) -> Scores:
        """Record the predictions on the `chosen` photos, and return their own scores."""
        photos, confusion = np.flatnonzero(chosen), np.zeros_like(self._confusion)
        np.add.at(confusion, (self._labels[photos], predicted), 1)
        self._confusion += confusion
        self.confidence = np.append(self.confidence, confidence)
        self.right = np.append(self.right, predicted == self._labels[photos])
        for n in np.flatnonzero(predicted != self._labels[photos]):
            self._mistakes.setdefault(photos[n], (confidence[n], predicted[n]))
        return score(confusion, self._classes)

    @property
    def scores(self) -> Scores | None:
        """The scores of all predictions together, if there is any."""
        return score(self._confusion, self._classes) if self._confusion.any() else None

    def mistakes(self, circle: Callable[[Path], float]) -> list[Shown]:
        """Return the most confident mistakes."""
        worst = sorted(self._mistakes.items(), key=lambda item: -item[1][0])[:MOST_SHOWN]
        names, paths = self._classes, self._paths
        return [
            Shown(paths[n], circle(paths[n]), names[predicted], confidence, names[self._labels[n]])
            for n, (confidence, predicted) in worst
        ]
