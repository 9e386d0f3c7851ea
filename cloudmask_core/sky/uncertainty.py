"""What a sky model should not name, and how far to trust the rest."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cloudmask_core.arrays import Array, coerce

UNKNOWN = "unknown"
FRAMES = ("night", "blank")
NIGHT, WHITE, FLAT = 50, 250, 1.5  # of 255: most of a frame is below, above, or within this
TAUGHT = 3  # labelled frames of a kind, with which a model is left to name that kind itself
SUBJECT = np.s_[1536:1920]  # DINOv2's last mean token, which says what a picture is of
LINE_VARIANCE = 2
MOST_SKIES, LEAST_LIKENESS = 32, 0.45  # typical photos that are kept, and a cosine


def frame_kind(pixels: Array) -> str | None:
    """Return night or blank for a frame that shows no sky. A time stamp on it does not count."""
    small = pixels.reshape(len(pixels) // 4, 4, -1, 4, 3).mean(axis=(1, 3))
    low, high = np.percentile(small, [5, 95], axis=(0, 1))
    if high.max() < NIGHT:
        return "night"
    return "blank" if low.min() > WHITE or (high - low).max() < FLAT else None


@dataclass(frozen=True)
class Uncertainty:
    """Which `FRAMES` are refused, the subjects that are skies, and a line in log-odds.

    With no `skies`, any subject is one. The line leads from a head's confidence to a probability.
    """

    refused: Array
    skies: Array  # (skies, values), each of length 1
    line: Array  # slope and intercept

    def __post_init__(self) -> None:
        coerce(self, "? f4 f8")

    @classmethod
    def none(cls) -> Uncertainty:
        """Return that of a model which names every photo, with its head's own confidence."""
        return cls(
            np.zeros(len(FRAMES), bool), np.zeros((0, SUBJECT.stop - SUBJECT.start)), np.eye(2)[0]
        )

    def check(self, uses_dinov2: bool) -> None:
        """Raise ValueError unless the arrays are well formed."""
        plain = self.none()
        shapes = [(a.refused.shape, a.skies.shape[1:], a.line.shape) for a in (self, plain)]
        finite = np.isfinite(self.skies).all() and np.isfinite(self.line).all()
        if shapes[0] != shapes[1] or not finite or (len(self.skies) and not uses_dinov2):
            raise ValueError("its uncertainty is not well formed")

    def refuses(self, pixels: Array) -> bool:
        """Whether a frame is too dark or too blank to name."""
        return (kind := frame_kind(pixels)) is not None and bool(self.refused[FRAMES.index(kind)])

    def is_sky(self, values: Array) -> bool:
        """Whether a photo's descriptor is like that of some sky."""
        return (
            not len(self.skies) or (self.skies @ _subjects(values[None])[0]).max() > LEAST_LIKENESS
        )

    def probability(self, confidence: Array) -> Array:
        """Return how often a prediction of this confidence is right."""
        return np.asarray(1 / (1 + np.exp(-(_log_odds(confidence) @ self.line).clip(-30, 30))))


def fit_uncertainty(
    kinds: Collection[str | None], skies: Array, confidence: Array, right: Array
) -> Uncertainty:
    """`kinds` describe the labelled frames. `confidence` and `right` are from validation."""
    refused = [list(kinds).count(kind) < TAUGHT for kind in FRAMES]
    return Uncertainty(np.array(refused), skies, _line(confidence, right))


def typical_skies(values: Array) -> Array:
    """Return a few subjects that stand for those of some DINOv2 descriptors."""
    from sklearn.cluster import KMeans  # noqa: PLC0415 - slow to load

    subjects = np.unique(_subjects(values), axis=0)
    centres = KMeans(min(MOST_SKIES, len(subjects)), random_state=0).fit(subjects).cluster_centers_
    return np.asarray(centres / np.linalg.norm(centres, axis=1, keepdims=True))


def _subjects(values: Array) -> Array:
    return np.asarray(values[:, SUBJECT] / np.linalg.norm(values[:, SUBJECT], axis=1)[:, None])


def _log_odds(confidence: Array) -> Array:
    share = np.clip(confidence, 1e-12, 1 - 1e-12)
    return np.column_stack([np.log(share / (1 - share)), np.ones(len(share))])


def _line(confidence: Array, right: Array) -> Array:
    """Platt's scaling. With few predictions it stays near the head's own confidence."""
    from scipy.optimize import minimize  # noqa: PLC0415 - classifying does without it

    inputs, plain = _log_odds(confidence), np.eye(2)[0]

    def loss(line: Array) -> float:
        odds, prior = inputs @ line, np.square(line - plain).sum() / (2 * LINE_VARIANCE)
        return float((np.logaddexp(0, odds) - right * odds).sum() + prior)

    return np.asarray(minimize(loss, plain, bounds=[(0.05, None), (None, None)]).x)
