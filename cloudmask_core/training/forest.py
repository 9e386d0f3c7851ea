"""Random forests, grown on bin numbers: a node's best split comes from a histogram, unsorted."""

from functools import partial

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.io.stream import THREADS, Workers
from cloudmask_core.models.forest_kernel import DEPTH
from cloudmask_core.models.trees import Trees
from cloudmask_core.training.task import Task

BINS = 128  # the kernel that masks needs few thresholds a plane; a missing value is in one more
# With the depth, these bound the file however many pixels there are: 100 trees cannot pass 34 MB.
SAMPLES_A_TREE, LEAF_SHARE = 30_000, 2e-4
PLANE, BIN, LEFT, START, STOP, LEVEL = range(6)  # what is kept of each node


def fit(task: Task) -> Trees:
    """Fit a forest of `task.rounds` trees, whose scores are class probabilities."""
    edges = bin_edges(task.samples)
    bins, labels = binned(task.samples, edges), task.labels.astype(np.uint8)
    size, shares = min(SAMPLES_A_TREE, len(labels)), task.weights / task.weights.sum(dtype=float)

    def tree(number: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([task.seed, number])
        rows = np.repeat(
            np.arange(len(labels), dtype=np.int32), rng.multinomial(size, shares / shares.sum())
        )
        nodes, counts = (np.zeros((2 << DEPTH, n), np.int32) for n in (6, task.classes))
        nodes[0, STOP], work = size, np.zeros((BINS + 3, task.classes + 1), np.int32)
        settings = (
            max(round(LEAF_SHARE * size), 1),
            int(rng.integers(1, 1 << 31)),
            np.arange(len(bins)),
        )
        used = _grow(bins, labels, rows, *settings, nodes, counts, work)
        return nodes[:used], counts[:used] * (nodes[:used, [PLANE]] < 0) / counts[:used].sum(
            axis=1
        )[:, None]

    grown = []
    with THREADS.set(task.threads), Workers() as workers:
        for each in workers.in_order((partial(tree, n) for n in range(task.rounds)), task.threads):
            grown.append(each)
            task.progress(len(grown) / task.rounds)
    sizes = [len(nodes) for nodes, _ in grown]
    nodes, value = map(np.concatenate, zip(*grown, strict=True))
    root, leaf = np.cumsum([0, *sizes[:-1]]), nodes[:, PLANE] < 0
    edges = np.pad(edges, [(0, 0), (0, 1)], constant_values=np.finfo(np.float32).max)
    left = nodes[:, LEFT] + np.repeat(root, sizes)
    return Trees(
        feature=nodes[:, PLANE],
        threshold=np.where(leaf, 0, edges[nodes[:, PLANE], nodes[:, BIN]]),
        children=np.where(leaf[:, None], 0, left[:, None] + [0, 1]),
        missing_right=np.ones(len(nodes), bool),
        value=value / len(grown),
        root=root,
        output=np.zeros(len(grown), int),
        bias=np.zeros(task.classes),
    )


def bin_edges(samples: Array) -> Array:
    """Return quantiles (planes, `BINS` - 1) of samples (pixels, planes)."""
    known = (column[~np.isnan(column)] for column in samples.T)
    shares = np.arange(1, BINS) / BINS
    return np.array([np.quantile(each if len(each) else [0], shares) for each in known], np.float32)


def binned(samples: Array, edges: Array) -> Array:
    """Return (planes, pixels): the number of edges that each value reaches."""
    out = np.empty(samples.T.shape, np.uint8)
    for line, column, own in zip(out, samples.T, edges, strict=True):
        line[:] = np.searchsorted(own, column, "right") + np.isnan(column)
    return out


@kernel
def _grow(
    bins: Array,
    labels: Array,
    rows: Array,
    least: int,
    random: int,
    order: Array,
    nodes: Array,
    counts: Array,
    work: Array,
) -> int:
    """Split by Gini, among the root of the planes. Return how many nodes it filled."""
    node, used, planes = 0, 1, len(bins)
    for row in rows:
        counts[0, labels[row]] += 1
    while node < used:
        start, stop, here = nodes[node, START], nodes[node, STOP], nodes[node]
        best, here[PLANE], mixed = 0.0, -1, True
        for count in counts[node]:
            mixed &= count < stop - start
        for tried in range(planes if mixed and here[LEVEL] < DEPTH else 0):
            if best and (tried + 1) ** 2 > planes:
                break
            random = random * 48271 % 2147483647
            other = tried + random % (planes - tried)
            order[tried], order[other] = order[other], order[tried]
            purity, cut = _best_cut(
                bins[order[tried]], labels, rows[start:stop], counts[node], least, work
            )
            if purity > best:
                best, here[PLANE], here[BIN] = purity, order[tried], cut
        if best:
            line, middle = bins[here[PLANE]], start
            for at in range(start, stop):
                row = rows[at]
                goes_left = line[row] <= here[BIN]
                rows[at], rows[middle] = rows[middle], row
                middle += goes_left
                counts[used + 1 - goes_left, labels[row]] += 1
            here[LEFT] = used
            nodes[used, START], nodes[used, STOP] = start, middle
            nodes[used + 1, START], nodes[used + 1, STOP] = middle, stop
            nodes[used, LEVEL] = nodes[used + 1, LEVEL] = here[LEVEL] + 1
            used += 2
        node += 1
    return used


@kernel
def _best_cut(
    line: Array, labels: Array, rows: Array, counts: Array, least: int, work: Array
) -> tuple[float, int]:
    """Return the purity of the best split, and the last bin on its left. `work` is left at zero."""
    classes, left, low, high = len(counts), work[-1], BINS, 0
    for row in rows:
        place = line[row]
        work[place, labels[row]] += 1
        work[place, classes] += 1
        low, high = min(low, place), max(high, place)
    best, cut, size = 0.0, 0, 0
    for place in range(low, high + 1):
        if work[place, classes]:
            size += work[place, classes]
            first = second = work[place, classes] = 0
            for c in range(classes):
                left[c] += work[place, c]
                work[place, c] = 0
                first += left[c] ** 2
                second += (counts[c] - left[c]) ** 2
            if least <= size <= len(rows) - least:
                purity = first / size + second / (len(rows) - size)
                if purity > best:
                    best, cut = purity, place
    for c in range(classes):
        left[c] = 0
    return best, cut
