"""Random forests: scikit-learn trains them, and they are kept as plain arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.models.forest_kernel import DEPTH
from cloudmask_core.models.trees import Trees
from cloudmask_core.training.task import Task

# These bound the file however many pixels there are: 100 trees cannot pass 34 MB.
SETTINGS = {"max_depth": DEPTH, "min_weight_fraction_leaf": 2e-4, "max_features": "sqrt"}
BINS = 128  # the fast kernel needs few thresholds a plane, so the forest learns from bin numbers
SAMPLES_A_TREE = 30_000
BATCH = 10  # trees between two reports of progress


def fit(task: Task) -> Trees:
    """Fit a forest of `task.rounds` trees, whose scores are class probabilities."""
    edges = bin_edges(task.samples)
    grown = run_forest(replace(task, samples=binned(task.samples, edges)))
    return from_forest(grown, edges, task.classes)


def bin_edges(samples: Array) -> Array:
    """Return quantiles (planes, `BINS` - 1) of samples (pixels, planes)."""
    known = (column[~np.isnan(column)] for column in samples.T)
    shares = np.arange(1, BINS) / BINS
    return np.array([np.quantile(each if len(each) else [0], shares) for each in known], np.float32)


def binned(samples: Array, edges: Array) -> Array:
    """Return the number of edges that each value reaches; a missing one stays so."""
    out = np.empty(samples.shape, np.float32)
    for plane, (column, own) in enumerate(zip(samples.T, edges, strict=True)):
        out[:, plane] = np.where(np.isnan(column), np.nan, np.searchsorted(own, column, "right"))
    return out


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


def from_forest(forest: Any, edges: Array, classes: int) -> Trees:
    """Convert a forest that learnt class numbers from `binned` planes."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    root = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    children = np.stack([joined("children_left"), joined("children_right")], axis=1)
    leaf = children[:, 0] < 0
    value = np.zeros((len(leaf), classes))
    value[:, forest.classes_] = joined("value")[:, 0] * leaf[:, None] / len(trees)
    # scikit-learn goes right above a bin number: from that bin's upper edge on.
    edges = np.pad(edges, [(0, 0), (0, 1)], constant_values=np.finfo(np.float32).max)
    threshold = edges[joined("feature").clip(0), joined("threshold").clip(0, BINS - 1).astype(int)]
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
