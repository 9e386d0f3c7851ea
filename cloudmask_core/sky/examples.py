"""Labelled descriptors from two cameras, and ways to divide them."""

from dataclasses import dataclass

import numpy as np

from cloudmask_core.arrays import Array


@dataclass(frozen=True)
class Examples:
    """Descriptors (photos, values), class numbers, and whether each is from the new camera."""

    values: Array
    labels: Array
    new: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Array) -> Examples:
        return Examples(self.values[chosen], self.labels[chosen], self.new[chosen])

    def spread(self) -> Array:
        """Return divisors that give all values one spread, and the photos about unit length."""
        spread = self.values.std(axis=0, dtype=np.float64)
        # The floor keeps an almost empty bin from being blown up into noise.
        scale: Array = np.maximum(spread, 0.01 * spread.mean() or 1) * np.sqrt(len(spread))
        return scale


def ranks(labels: Array, new: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shuffle the new camera's photos of each class; return their places and the class's size.

    Both are -1 for the other photos.
    """
    place, size = np.full((2, len(labels)), -1)
    for label in np.unique(labels[new]):
        members = np.flatnonzero(new & (labels == label))
        place[members], size[members] = rng.permutation(len(members)), len(members)
    return place, size


def folds(labels: Array, new: Array, count: int, seed: int) -> list[Array]:
    """Return the photos that each fold holds out: the new camera's, or with one camera, any.

    The only photo of a class is never held out.
    """
    place, size = ranks(labels, new if new.any() else ~new, np.random.default_rng(seed))
    held = [(size > 1) & (place % count == number) for number in range(count)]
    return [fold for fold in held if fold.any()]


def runs(labels: Array, new: Array, count: int, order: Array) -> list[Array]:
    """As `folds`, but each holds a class's photos that are next to each other in `order`.

    Photos that were taken minutes apart are almost copies, and would flatter a score.
    """
    fold, tested = np.full(len(labels), -1), (new if new.any() else ~new)[order]
    for label in np.unique(labels):
        members = order[tested & (labels[order] == label)]
        if len(members) > 1:
            fold[members] = np.arange(len(members)) * count // len(members)
    return [fold == number for number in np.unique(fold[fold >= 0])]


def cross_view(
    labels: Array, new: Array, seed: tuple[int, ...], most: int | None = None
) -> tuple[Array, Array]:
    """Return the paper's training and test photos: the test is half of each class that is new.

    Of the other half, at most `most` a class train, beside all that are not new.
    """
    place, size = ranks(labels, new, np.random.default_rng(seed))
    test = new & (place >= size // 2)
    return ~test & (place < (len(labels) if most is None else most)), test
