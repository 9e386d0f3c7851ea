"""How many labelled pixels to draw from where, how to weigh them, and how to hold some out."""

import numpy as np

from cloudmask_core.arrays import Array

MIN_SCENES_TO_HOLD_OUT = 3
BLOCKS_A_SIDE = 4
WELL_SEEN = 30  # samples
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


def spread_between_scenes(planes: Array, labels: Array, scenes: Array) -> Array:
    """Return how far a class's mean moves from scene to scene, in each plane of (samples, planes).

    It is the geometric mean over the classes, and 0 if no class is well seen in two scenes.
    """
    spreads = []
    for label in np.unique(labels):
        members = (planes[(labels == label) & (scenes == scene)] for scene in np.unique(scenes))
        means = [
            np.ma.masked_invalid(some).mean(axis=0) for some in members if len(some) >= WELL_SEEN
        ]
        if len(means) > 1:
            spreads.append(np.ma.stack(means).std(axis=0).filled(0))
    if not spreads:
        return np.zeros(planes.shape[1], np.float32)
    return np.asarray(np.prod(spreads, axis=0, dtype=float) ** (1 / len(spreads)), np.float32)


def groups_to_hold_out(
    scenes: Array, files: Array, rows: Array, columns: Array, labels: Array, shapes: Array
) -> tuple[str, Array]:
    """Return the largest units that can be held out whole, and the one that each sample is in.

    A scene may be several `files`. `shapes` numbers a file's drawn polygons or points from 1,
    and is 0 for a raster's labels.
    """
    scenes_with = [len(np.unique(scenes[labels == label])) for label in np.unique(labels)]
    if len(np.unique(scenes)) >= MIN_SCENES_TO_HOLD_OUT and min(scenes_with) > 1:
        return "scenes", scenes
    parts = shapes.astype(np.int64) + BLOCKS_A_SIDE**2
    for file in np.unique(files[shapes == 0]):
        here = files == file
        y, x = rows[here] - rows[here].min(), columns[here] - columns[here].min()
        side = max(y.max(), x.max()) // BLOCKS_A_SIDE + 1
        parts[here] = y // side * BLOCKS_A_SIDE + x // side
    kinds = [n for n, s in (("drawn shapes", shapes), ("spatial blocks", shapes == 0)) if s.any()]
    return " and ".join(kinds), files * (parts.max() + 1) + parts


def assign_folds(groups: Array, labels: Array, folds: int, rng: np.random.Generator) -> Array:
    """Deal whole groups to folds, in turn by their rarest class, so that each has some of it."""
    _, group = np.unique(groups, return_inverse=True)
    rarest = np.full(group.max() + 1, len(labels))
    np.minimum.at(rarest, group, np.bincount(labels)[labels])
    order = np.lexsort((rng.random(len(rarest)), rarest))
    dealt: Array = (np.argsort(order) % folds)[group]
    return dealt
