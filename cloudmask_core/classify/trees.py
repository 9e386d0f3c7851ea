"""Decision trees as plain node arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.classify.bitwise import BitwiseTrees, compile_trees
from cloudmask_core.simd import kernel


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
        dtypes = "i4", "f4", "i4", "?", "f4", "i4", "i4", "f4"
        for field, dtype in zip(fields(self), dtypes, strict=True):
            array = np.asarray(getattr(self, field.name)).astype(dtype, "C", casting="same_kind")
            object.__setattr__(self, field.name, array)

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless every index is in range: the kernels do not look."""
        (nodes,), (trees,) = self.feature.shape, self.root.shape
        inner = self.feature >= 0
        if not (
            self.threshold.shape == self.missing_right.shape == self.value.shape[:-1] == (nodes,)
            and (self.children.shape, self.output.shape) == ((nodes, 2), (trees,))
            and self.bias.shape == (classes,)
            and inner.any()
            and self.feature.max() < planes
            and (self.children[inner] > np.flatnonzero(inner)[:, None]).all()
            and (self.children[inner] < nodes).all()
            and 0 <= self.root.min() <= self.root.max() < nodes
            and 0 <= self.output.min() <= self.output.max() <= classes - self.value.shape[1]
            and all(np.isfinite(a).all() for a in (self.threshold, self.value, self.bias))
        ):
            raise ValueError("its trees are not well formed")

    def on_used_planes(self) -> tuple["Trees", Array]:
        """Return the same trees numbered over only the planes that they use, and those planes."""
        used = np.unique(self.feature[self.feature >= 0])
        feature = np.where(self.feature >= 0, np.searchsorted(used, self.feature), -1)
        return replace(self, feature=feature), used

    def scores(self, planes: Array) -> Array:
        """Return scores (classes, pixels) for float32 planes (planes, pixels)."""
        planes = np.ascontiguousarray(planes[: self.feature.max() + 1], np.float32)
        if len(planes) <= self.feature.max():
            raise ValueError("the trees use more planes than were given")
        scores = np.repeat(self.bias[:, None], planes.shape[1], axis=1)
        if self._bitwise:
            self._bitwise.add_scores(planes, scores)
        else:
            _walk(planes, scores, *self._arrays, self.value, self.root, self.output)
        return scores

    @property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.feature, self.threshold, self.children, self.missing_right

    @cached_property
    def _bitwise(self) -> BitwiseTrees | None:
        if self.value.shape[1] > 1 or (self.feature < 0).all():
            return None
        return compile_trees(*self._arrays, self.value[:, 0], self.root, self.output)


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
