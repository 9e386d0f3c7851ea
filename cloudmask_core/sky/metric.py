"""Metric learning from pairs with one photo of each camera, and the nearest neighbour."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.sky.descriptor import slow_module
from cloudmask_core.sky.examples import Examples, folds

RIDGE = 1.0  # times the mean variance within similar pairs
MAX_VALUES = 1600  # longer descriptors are first cut to their principal components
COMPONENTS = 512
FOLDS = 3
ALONE = "on the new camera's photos alone"
QUERIES = 256  # at a time, which bounds the table of distances


@dataclass(frozen=True)
class Neighbours:
    """Labelled photos after `projection`. With an empty one, the distance is chi-square."""

    projection: Array  # (values, r)
    gallery: Array  # (r or values, photos), in the order of their labels
    labels: Array

    def __post_init__(self) -> None:
        coerce(self, "f4 f4 i4")

    @classmethod
    def of(cls, examples: Examples, projection: Array | None = None) -> Neighbours:
        """Remember the examples."""
        order = np.argsort(examples.labels, kind="stable")
        values = (
            examples.values if projection is None else examples.values @ projection.astype("f4")
        )
        empty = np.empty((examples.values.shape[1], 0))
        return cls(
            empty if projection is None else projection, values[order].T, examples.labels[order]
        )

    def check(self, length: int, classes: int) -> None:
        """Raise ValueError unless the shapes fit: the kernel does not look."""
        (photos,), (rows, rank) = self.labels.shape, self.projection.shape
        if not (
            (rows, self.gallery.shape) == (length, (rank or length, photos))
            and 0 <= self.labels.min() <= self.labels.max() < classes
            and (np.diff(self.labels) >= 0).all()
            and np.isfinite(self.projection).all()
            and np.isfinite(self.gallery).all()
        ):
            raise ValueError("its labelled photos are not well formed")

    def classify(self, values: Array) -> tuple[Array, Array]:
        """Return each class, and b / (a + b): a is the least distance, b that to another class."""
        present, starts = np.unique(self.labels, return_index=True)
        parts = np.array_split(values.astype(np.float32), -(-len(values) // QUERIES))
        least = np.vstack([np.minimum.reduceat(self._distances(p), starts, axis=1) for p in parts])
        first, second = np.sort(np.pad(least, [(0, 0), (0, 1)], "maximum"), axis=1)[:, :2].T + 1e-20
        return present[least.argmin(axis=1)], second / (first + second)

    def _distances(self, values: Array) -> Array:
        chi_square = not self.projection.size
        values = values if chi_square else values @ self.projection
        distances = np.zeros((len(values), len(self.labels)), np.float32)
        slow_module("distances").add_distances(values, self.gallery, chi_square, distances)
        return distances if chi_square else np.sqrt(distances)


def scatter(old: Examples, new: Examples, weighted: bool) -> tuple[Array, Array, int]:
    """Return W_C and W_I, and the number N of classes that have similar pairs.

    W_I is the mean of s s' over the differences s of dissimilar pairs. `weighted`, W_C is the sum
    of each class's mean; otherwise it is N times the mean of all similar pairs.
    """
    classes = max(old.labels.max(), new.labels.max()) + 1
    members = [np.eye(classes)[view.labels] for view in (old, new)]
    counts, centre = [each.sum(axis=0) for each in members], old.values.mean(axis=0, dtype="f8")
    a, b = old.values - centre, new.values - centre
    sums = members[0].T @ a, members[1].T @ b

    def total(weights: Array) -> Array:
        """Sum s s' over all pairs, weighed by their two classes, without listing them."""
        x = a * np.sqrt(weights @ counts[1])[old.labels, None]
        z = b * np.sqrt(counts[0] @ weights)[new.labels, None]
        cross = sums[0].T @ weights @ sums[1]
        matrix: Array = x.T @ x + z.T @ z - cross - cross.T
        return matrix

    similar, others = counts[0] * counts[1], 1 - np.eye(classes)
    shared = int(np.count_nonzero(similar))
    each = 1 / np.maximum(similar, 1) if weighted else shared / max(similar.sum(), 1)
    dissimilar = np.maximum(counts[0] @ others @ counts[1], 1)
    return total(np.diag((similar > 0) * each)), total(others / dissimilar), shared


def projections(examples: Examples, weighted: bool, rank: int, forms: list[str]) -> list[Array]:
    """Return the projection of each form. With one camera, pairs come from that one."""
    from scipy.linalg import eigh  # noqa: PLC0415 - classifying does without it

    two = examples.new.any() and not examples.new.all()
    old, new = (examples[~examples.new], examples[examples.new]) if two else (examples, examples)
    within, between, shared = scatter(old, new, weighted)
    found = []
    for form in forms:
        if form == "printed":
            vectors = eigh(within - between, driver="evd")[1]
        else:
            mean = within / max(shared, 1)
            size = max(mean.trace(), 1e-6 * between.trace()) or 1  # one photo a class has none
            mean += RIDGE * size / len(mean) * np.eye(len(mean))
            ratios, vectors = eigh(between, mean)
            vectors *= np.sqrt(ratios.clip(0))
        found.append(vectors[:, ::-1][:, :rank])
    return found


def learn(
    examples: Examples,
    weighted: bool,
    rank: int,
    forms: list[str],
    standardise: bool,
    seed: int,
    either: bool = False,
) -> tuple[Neighbours, str]:
    """Learn a metric in the form that cross-validates best; with no `forms`, use chi-square.

    With `either`, the new camera's photos alone are tried too. The old camera's are so many that
    one of them is often the nearest by chance.
    """
    basis, reduced = None, examples
    if forms and (standardise or examples.values.shape[1] > MAX_VALUES):
        basis = _components(examples, examples.spread() if standardise else np.ones(1))
        reduced = Examples(examples.values @ basis, examples.labels, examples.new)
    cameras = [np.ones(len(examples), bool)]
    if either and len(np.unique(examples.labels[examples.new])) > 1:
        cameras.append(examples.new)

    def each(some: Examples, forms: list[str]) -> list[Any]:
        return projections(some, weighted, rank, forms) if forms else [None]

    right = np.zeros((len(cameras), len(forms) or 1))
    for held in folds(examples.labels, examples.new, FOLDS, seed) if right.size > 1 else ():
        for row, used in zip(right, cameras, strict=True):
            for index, projection in enumerate(each(kept := reduced[used & ~held], forms)):
                said = Neighbours.of(kept, projection).classify(reduced.values[held])[0]
                row[index] += np.count_nonzero(said == examples.labels[held])
    # With one photo a class nothing can be held out, and then the old camera is not trusted.
    alone, best = (
        divmod(int(right.argmax()), right.shape[1]) if right.any() else (len(right) - 1, 0)
    )
    (projection,) = each(reduced[cameras[alone]], forms[best : best + 1])
    head = Neighbours.of(
        examples[cameras[alone]], projection if basis is None else basis @ projection
    )
    return head, ", ".join([*forms[best : best + 1], *[ALONE] * alone])


def _components(examples: Examples, spread: Array) -> Array:
    from sklearn.utils.extmath import randomized_svd  # noqa: PLC0415 - slow to load

    scaled = ((examples.values - examples.values.mean(axis=0)) / spread).astype(np.float32)
    basis: Array = randomized_svd(scaled, COMPONENTS, n_iter=1, random_state=0)[2] / spread
    return basis.T.astype(np.float32)
