"""Decision trees as plain node arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.compiling import kernel
from cloudmask_core.models import boosted_kernel, forest_kernel, splits

MAX_FOREST = 2000  # the fast kernel needs 16 kB a tree


@dataclass(frozen=True)
class Trees:
    """An ensemble whose score for each class is `bias` plus the leaves reached.

    A node sends a pixel right if its `feature` is at least `threshold`, or is missing and
    `missing_right` is set. A leaf has feature -1, and adds its row of `value` to the scores from
    its tree's `output` on: one column for a boosted tree, one a class for a forest's.
    """

    feature: Array  # (nodes)
    threshold: Array  # (nodes)
    children: Array  # (nodes, 2), left then right, both after their parent
    missing_right: Array  # (nodes)
    value: Array  # (nodes, columns)
    root: Array  # (trees)
    output: Array  # (trees)
    bias: Array  # (classes)

    def __post_init__(self) -> None:
        coerce(self, "i4 f4 i4 ? f4 i4 i4 f4")

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless every index is in range: the kernels do not look."""
        (nodes,), (trees,) = self.feature.shape, self.root.shape
        inner = self.feature >= 0
        if not (
            self.threshold.shape == self.missing_right.shape == self.value.shape[:-1] == (nodes,)
            and (self.children.shape, self.output.shape) == ((nodes, 2), (trees,))
            and self.bias.shape == (classes,)
            and self.feature.max() < planes
            and (self.children[inner] > np.flatnonzero(inner)[:, None]).all()
            and (self.children[inner] < nodes).all()
            and 0 <= self.root.min() <= self.root.max() < nodes
            and 0 <= self.output.min() <= self.output.max() <= classes - self.value.shape[1]
            and all(np.isfinite(a).all() for a in (self.threshold, self.value, self.bias))
        ):
            raise ValueError("its trees are not well formed")

    @property
    def planes(self) -> Array:
        """The planes in use."""
        return np.unique(self.feature[self.feature >= 0])

    def renumbered(self, numbers: Array) -> Trees:
        """Return the same trees with `numbers[plane]` for each plane."""
        return replace(self, feature=np.where(self.feature >= 0, numbers[self.feature.clip(0)], -1))

    def scores(self, planes: Array) -> Array:
        """Return scores (classes, pixels) for float32 planes (planes, pixels)."""
        planes = np.ascontiguousarray(planes[: self._needed], np.float32)
        if len(planes) < self._needed:
            raise ValueError("the trees use more planes than were given")
        scores = np.repeat(self.bias[:, None], planes.shape[1], axis=1)
        if self._compiled:
            self._compiled.add_scores(planes, scores)
        else:
            nodes = self.feature, self.threshold, self.children, self.missing_right, self.value
            _walk(planes, scores, *nodes, self.root, self.output)
        return scores

    @cached_property
    def _needed(self) -> int:
        return int(self.feature.max()) + 1

    @cached_property
    def _compiled(self) -> boosted_kernel.Shallow | forest_kernel.Deep | None:
        """The layout for a fast kernel, unless the trees are too deep or too varied."""
        boosted, inner = self.value.shape[1] == 1, self.feature >= 0
        if not boosted and len(self.root) > MAX_FOREST:
            return None
        levels = [self.root[:, None]]  # a leaf stands in for its own children
        for _ in range(boosted_kernel.DEPTH if boosted else forest_kernel.DEPTH):
            at = levels[-1][..., None]
            below = np.where(inner[at], self.children[levels[-1]], at)
            levels.append(below.reshape(len(self.root), -1))
        pooled = splits.pool(self.feature, self.threshold, self.missing_right)
        if pooled is None or inner[levels[-1]].any() or (self.output.any() and not boosted):
            return None
        if boosted:
            return boosted_kernel.lay_out(*pooled, levels, self.value[:, 0], self.output)
        return forest_kernel.lay_out(*pooled, levels, inner, self.value)


@kernel
def _walk(
    planes: Array,
    scores: Array,
    feature: Array,
    threshold: Array,
    children: Array,
    missing_right: Array,
    value: Array,
    root: Array,
    output: Array,
) -> None:
    for pixel in range(planes.shape[1]):
        for tree in range(len(root)):
            node = root[tree]
            while feature[node] >= 0:
                x = planes[feature[node], pixel]
                right = missing_right[node] if np.isnan(x) else x >= threshold[node]
                node = children[node, int(right)]
            for column in range(value.shape[1]):
                scores[output[tree] + column, pixel] += value[node, column]
