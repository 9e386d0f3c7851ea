"""Gradient-boosted trees: XGBoost trains them, and they are kept as plain arrays."""

import json
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.models.boosted_kernel import DEPTH
from cloudmask_core.models.trees import Trees
from cloudmask_core.training.task import Task

# Few features a split and heavy leaves: with few training scenes, a sharper fit only learns them.
# Rows are not sampled: XGBoost draws others on one thread than on several.
SETTINGS = {
    "max_depth": DEPTH,
    "max_bin": 128,
    "colsample_bynode": 0.3,
    "tree_method": "hist",
}
TOTAL_STEP = 10.0  # the learning rate times the rounds
MAX_STEP = 0.5
LEAF_SHARE = 4e-4  # the least weight in a leaf, as a share of all


def fit(task: Task) -> Trees:
    """Fit class scores, a tree for each class in each round."""
    objective: dict[str, Any] = {"objective": "binary:logistic", "base_score": 0.5}
    if task.classes > 2:
        objective = {"objective": "multi:softprob", "num_class": task.classes, "base_score": 0.0}
    sizes = {
        "eta": min(TOTAL_STEP / task.rounds, MAX_STEP),
        "min_child_weight": LEAF_SHARE * len(task.labels),
    }
    return from_booster(run_booster(task, SETTINGS | objective | sizes), task.classes)


def run_booster(task: Task, settings: dict[str, Any]) -> Any:
    """Return XGBoost's own model."""
    import xgboost  # noqa: PLC0415 - slow to load, and prediction does without it

    data = xgboost.QuantileDMatrix(
        task.samples, task.labels, weight=task.weights, max_bin=settings["max_bin"], nthread=1
    )
    booster = xgboost.Booster(settings | {"seed": task.seed, "nthread": task.threads}, [data])
    for done in range(task.rounds):
        booster.update(data, done)
        task.progress((done + 1) / task.rounds)
    return booster


def from_booster(booster: Any, classes: int) -> Trees:
    """Convert a booster whose base margin is zero. A binary one scores only the second class."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    sizes = [len(tree["left_children"]) for tree in model["trees"]]
    root = np.cumsum([0, *sizes[:-1]])

    def joined(key: str) -> Array:
        return np.concatenate([tree[key] for tree in model["trees"]])

    children = np.stack([joined("left_children"), joined("right_children")], axis=1)
    leaf, numbers = children[:, 0] < 0, joined("split_conditions")
    return Trees(
        feature=np.where(leaf, -1, joined("split_indices")),
        threshold=np.where(leaf, 0.0, numbers),
        children=np.where(leaf[:, None], 0, children + np.repeat(root, sizes)[:, None]),
        missing_right=joined("default_left") == 0,
        value=np.where(leaf, numbers, 0.0)[:, None],
        root=root,
        output=np.array(model["tree_info"]) + (classes == 2),
        bias=np.zeros(classes),
    )
