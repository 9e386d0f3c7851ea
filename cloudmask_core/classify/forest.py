"""Random forests: scikit-learn trains them, and they are kept as plain arrays."""

from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.classify.task import Task
from cloudmask_core.classify.trees import Trees

# These bound the file, however many pixels there are: 100 trees come to under 20 MB.
SETTINGS = {"max_leaf_nodes": 2048, "min_weight_fraction_leaf": 2e-4, "max_features": "sqrt"}
SAMPLES_A_TREE = 30_000
BATCH = 10  # trees between two reports of progress


def grow(task: Task) -> Trees:
    """Fit a forest of `task.rounds` trees, whose scores are class probabilities."""
    return from_forest(run_forest(task), task.classes)


def run_forest(task: Task) -> Any:
    """Return scikit-learn's own model."""
    from sklearn.ensemble import RandomForestClassifier  # noqa: PLC0415 - slow to load

    forest = RandomForestClassifier(
        max_samples=min(SAMPLES_A_TREE, len(task.labels)),
        random_state=task.seed,
        n_jobs=task.threads,
        warm_start=True,
        **SETTINGS,
    )
    for size in (*range(BATCH, task.rounds, BATCH), task.rounds):
        forest.set_params(n_estimators=size).fit(task.samples, task.labels, task.weights)
        task.progress(size / task.rounds)
    return forest


def from_forest(forest: Any, classes: int) -> Trees:
    """Convert a forest whose labels are class numbers."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    root = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    children = np.stack([joined("children_left"), joined("children_right")], axis=1)
    leaf = children[:, 0] < 0
    value = np.zeros((len(leaf), classes))
    value[:, forest.classes_] = joined("value")[:, 0] * leaf[:, None] / len(trees)
    # scikit-learn goes right above a float64, and we from a float32 on: the next one above it.
    exact = joined("threshold").clip(-1e38, 1e38)
    near = exact.astype(np.float32)
    threshold = np.where(near > exact, near, np.nextafter(near, np.float32(np.inf)))
    return Trees(
        feature=np.where(leaf, -1, joined("feature")),
        threshold=np.where(leaf, 0, threshold),
        children=np.where(leaf[:, None], 0, children + np.repeat(root, sizes)[:, None]),
        missing_right=joined("missing_go_to_left") == 0,
        value=value,
        root=root,
        output=np.zeros(len(trees), int),
        bias=np.zeros(classes),
    )
