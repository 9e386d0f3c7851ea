"""How many labelled pixels to draw from where, how to weigh them, and how to hold some out."""

import numpy as np

from cloudmask_core.arrays import Array

MIN_SCENES_TO_HOLD_OUT = 3
BLOCKS_A_SIDE = 4
FULL_VOICE = 500  # a scene with fewer samples of a class counts for that much less


def share_out(available: Array, budget: int) -> Array:
    """Split a budget equally, passing on what the smaller parties cannot use."""
    shares = np.zeros_like(available)
    for served, party in enumerate(np.argsort(available, kind="stable")):
        shares[party] = min(available[party], budget // (len(available) - served))
        budget -= shares[party]
    return shares


def quotas(counts: Array, budget: int) -> Array:
    """Given labelled pixels (scenes, classes), share the budget over classes, then over scenes."""
    by_class = share_out(counts.sum(axis=0), budget)
    return np.stack([share_out(*pair) for pair in zip(counts.T, by_class, strict=True)], axis=1)


def balanced_weights(labels: Array, scenes: Array) -> Array:
    """Give every class the same weight, and within a class every scene."""
    _, group, sizes = np.unique(
        scenes * (int(labels.max()) + 1) + labels, return_inverse=True, return_counts=True
    )
    weights = 1 / np.maximum(sizes, FULL_VOICE)[group]
    balanced: Array = weights / np.bincount(labels, weights)[labels]
    return balanced


def spatial_blocks(rows: Array, columns: Array) -> Array:
    """Number the squares of a coarse lattice laid over the samples of one scene."""
    rows, columns = rows - rows.min(), columns - columns.min()
    side = max(rows.max(), columns.max()) // BLOCKS_A_SIDE + 1
    blocks: Array = rows // side * BLOCKS_A_SIDE + columns // side
    return blocks


def assign_folds(groups: Array, labels: Array, folds: int, rng: np.random.Generator) -> Array:
    """Deal whole groups to folds, in turn by their rarest class, so that each has some of it."""
    _, group = np.unique(groups, return_inverse=True)
    rarest = np.full(group.max() + 1, len(labels))
    np.minimum.at(rarest, group, np.bincount(labels)[labels])
    order = np.lexsort((rng.random(len(rarest)), rarest))
    dealt: Array = (np.argsort(order) % folds)[group]
    return dealt
