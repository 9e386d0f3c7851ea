"""Decision trees as plain node arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.classify.bitwise import BitwiseTrees, compile_trees
from cloudmask_core.classify.walk import Walk, compile_walk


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

    def renumbered(self, numbers: Array) -> "Trees":
        """Return the same trees with `numbers[plane]` for each plane."""
        return replace(self, feature=np.where(self.feature >= 0, numbers[self.feature.clip(0)], -1))

    def scores(self, planes: Array) -> Array:
        """Return scores (classes, pixels) for float32 planes (planes, pixels)."""
        planes = np.ascontiguousarray(planes[: self._needed], np.float32)
        if len(planes) < self._needed:
            raise ValueError("the trees use more planes than were given")
        scores = np.repeat(self.bias[:, None], planes.shape[1], axis=1)
        self._compiled.add_scores(planes, scores)
        return scores

    @cached_property
    def _needed(self) -> int:
        return int(self.feature.max()) + 1

    @cached_property
    def _compiled(self) -> BitwiseTrees | Walk:
        splits = self.feature, self.threshold, self.children, self.missing_right
        shallow = self.value.shape[1] == 1 and self._needed
        bitwise = shallow and compile_trees(*splits, self.value[:, 0], self.root, self.output)
        return bitwise or compile_walk(*splits, self.value, self.root, self.output)
