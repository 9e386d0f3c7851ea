"""The class-balanced linear head."""

from dataclasses import dataclass

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.sky.examples import Examples, folds

PENALTY = 1e-4
OLD_SHARE = 0.1  # of the loss: more teaches the old camera's way of naming clouds
FOLDS, DEVIATIONS, BARRED = 3, 4, 1e4
SOLVER = {"maxiter": 100, "ftol": 1e-5}


@dataclass(frozen=True)
class Softmax:
    """Probabilities are the softmax of values x `weight` + `bias`."""

    weight: Array  # (values, classes)
    bias: Array

    def __post_init__(self) -> None:
        coerce(self, "f8 f8")

    def check(self, length: int, classes: int) -> None:
        """Raise ValueError unless the arrays fit the descriptor and the classes."""
        shaped = (self.weight.shape, self.bias.shape) == ((length, classes), (classes,))
        if not (shaped and all((np.abs(a) < 1e30).all() for a in (self.weight, self.bias))):
            raise ValueError("its weights are not well formed")

    def scores(self, values: Array) -> Array:
        """Return (photos, classes)."""
        return np.asarray(values @ self.weight + self.bias)

    def classify(self, values: Array) -> tuple[Array, Array]:
        """Return each photo's class, and its probability."""
        logs = _log_softmax(self.scores(values))
        return logs.argmax(axis=1), np.exp(logs.max(axis=1))


def _log_softmax(scores: Array) -> Array:
    scores = scores - scores.max(axis=1, keepdims=True)
    logs: Array = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return logs


def fit(examples: Examples, classes: int, penalty: float = PENALTY) -> Softmax:
    """Fit a head that does no worse for the new camera than its own photos would alone.

    Its scores are the mean of a head for both cameras and one for the new camera. A class that only
    the old camera has is then held back, until it would take no held-out photo of the new one.
    """
    if examples.new.all() or not examples.new.any():
        return _fit(examples, classes, penalty)
    own = np.isin(np.arange(classes), examples.labels[examples.new])

    def blended(some: Examples) -> Softmax:
        both, alone = _fit(some, classes, penalty), _fit(some[some.new], classes, penalty)
        first, second = (np.vstack([head.weight, head.bias]) for head in (both, alone))
        change = (second - first)[:, own]
        first[:, own] += (change - change.mean(axis=1, keepdims=True)) / 2
        return Softmax(first[:-1], first[-1])

    head, leads = blended(examples), []
    if own.all() or own.sum() == 1:  # one class alone is no classifier to fall short of
        return head
    for held in folds(examples.labels, examples.new, FOLDS, 0):
        scores = blended(examples[~held]).scores(examples.values[held])
        leads += list(scores[:, ~own].max(axis=1) - scores[:, own].max(axis=1))
    lead = max(0, *leads, np.mean(leads) + DEVIATIONS * np.std(leads)) if leads else BARRED
    return Softmax(head.weight, head.bias - lead * ~own)


def _fit(examples: Examples, classes: int, penalty: float) -> Softmax:
    """Fit weights that both cameras share, plus a correction that only the new one has.

    Within a camera the classes count alike. The new camera's photos are told only from its own
    classes: otherwise, looking new would rule out one that it has no photo of.
    """
    from scipy.optimize import minimize  # noqa: PLC0415 - classifying does without it

    centre, spread = examples.values.mean(axis=0), examples.spread().astype(np.float32)
    views = []
    for new in np.unique(examples.new):
        view = examples[examples.new == new]
        counts = np.bincount(view.labels, minlength=classes)
        share = 1 if len(view) == len(examples) else 1 - OLD_SHARE if new else OLD_SHARE
        sample_weights = share / (counts[view.labels] * np.count_nonzero(counts))
        inputs = np.pad((view.values - centre) / spread, [(0, 0), (0, 1)], constant_values=1)
        barred = np.where(new & (counts == 0), -BARRED, 0)
        truth = np.eye(classes)[view.labels]
        views.append((int(new), inputs, truth, sample_weights[:, None], barred))

    def loss(flat: Array) -> tuple[Array, Array]:
        weights = flat.reshape(2, classes, -1)
        total, slope = penalty * (flat @ flat) / 2, penalty * weights
        for new, inputs, truth, sample_weights, barred in views:
            own = weights[: 1 + new].sum(axis=0).astype(np.float32)
            logs = _log_softmax(inputs @ own.T + barred)
            total -= (sample_weights * truth * logs).sum()
            slope[: 1 + new] += (sample_weights * (np.exp(logs) - truth)).astype(
                np.float32
            ).T @ inputs
        return total, slope.ravel()

    start = np.zeros(2 * classes * (len(centre) + 1))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=SOLVER).x
    joined = best.reshape(2, classes, -1).sum(axis=0).T
    weight = joined[:-1] / spread[:, None]
    return Softmax(weight, joined[-1] - centre @ weight)
