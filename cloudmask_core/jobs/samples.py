"""Drawing training samples from scenes and their labels, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.classify.sampling import quotas, spatial_blocks
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.jobs.sources import Source, cut
from cloudmask_core.masks.legends import Legend
from cloudmask_core.masks.reader import MaskReader
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.grid import tiles
from cloudmask_core.raster.stream import Progress

LABEL_ROWS = 256


@dataclass(frozen=True)
class Labelled:
    """A scene and the raster that labels it."""

    source: Source
    labels: PathName
    legend: Legend

    def strips(self, classes: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Yield each strip's first row and class numbers; `len(classes)` stands for no label."""
        numbers = np.full(256, len(classes), np.uint8)
        for number, members in enumerate(classes):
            numbers[np.arange(256) & members > 0] = number
        source = self.source
        with MaskReader(self.labels, self.legend) as reader:
            reader.place_on(source.grid, source.name)
            for window in tiles(source.work.whole, LABEL_ROWS, source.work.width):
                yield window.row_off, numbers[reader.read_on(source.work.crop(window), True)]


@dataclass(frozen=True)
class Samples:
    """Each pixel's planes, class number, scene number, and spatial block within the scene."""

    planes: Array
    labels: Array
    scenes: Array
    blocks: Array


def draw_samples(
    pairs: Sequence[Labelled],
    classes: Sequence[int],
    names: Sequence[str],
    budget: int,
    rng: np.random.Generator,
    threads: int,
    progress: Progress,
) -> Samples:
    """Count the labels, share the budget out, and compute only the blocks that hold a sample."""
    counts = np.array([_count(pair, classes) for pair in pairs])
    parts = []
    for scene, (pair, quota) in enumerate(zip(pairs, quotas(counts, budget), strict=True)):
        if quota.any():
            rows, columns, labels = _choose(pair, classes, counts[scene], quota, rng)
            planes, valid = _gather(pair.source, names, rows, columns, threads)
            if not valid.any():
                raise CloudmaskError(f"The labels of {pair.source.name} lie only on its nodata.")
            blocks = spatial_blocks(rows[valid], columns[valid])
            parts.append((planes[valid], labels[valid], np.full(len(blocks), scene), blocks))
        progress((scene + 1) / len(pairs))
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _count(pair: Labelled, classes: Sequence[int]) -> Array:
    size = len(classes) + 1
    counts = np.sum([np.bincount(s.ravel(), minlength=size) for _, s in pair.strips(classes)], 0)
    if not counts[:-1].any():
        raise CloudmaskError(
            f"No pixel of {pair.source.name} has a class under the legend '{pair.legend.name}': "
            "check that the labels cover the scene, and name their legend with --legend."
        )
    labelled: Array = counts[:-1]
    return labelled


def _choose(
    pair: Labelled, classes: Sequence[int], counts: Array, quota: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Draw by rank among a class's pixels in reading order, which no block size can change."""
    ranks = [np.sort(rng.choice(n, k, replace=False)) for n, k in zip(counts, quota, strict=True)]
    chosen = []
    for top, strip in pair.strips(classes):
        for label, wanted in enumerate(ranks):
            places = np.flatnonzero(strip == label)
            here = wanted[wanted < len(places)]
            ranks[label] = wanted[len(here) :] - len(places)
            rows, columns = np.divmod(places[here], strip.shape[1])
            chosen.append((rows + top, columns, np.full(len(here), label)))
    rows, columns, labels = map(np.concatenate, zip(*chosen, strict=True))
    return rows, columns, labels


def _gather(
    source: Source, names: Sequence[str], rows: Array, columns: Array, threads: int
) -> tuple[Array, Array]:
    blocks = cut(source.work.whole, len(names))
    height, width = blocks[0].height, blocks[0].width
    across = -(-source.work.width // width)
    home = rows // height * across + columns // width
    order = np.argsort(home, kind="stable")
    used, starts = np.unique(home[order], return_index=True)
    members = dict(zip((blocks[index] for index in used), np.split(order, starts[1:]), strict=True))
    samples = np.empty((len(rows), len(names)), np.float32)
    usable = np.empty(len(rows), bool)

    def pick(block: Window, planes: Planes, valid: Array) -> None:
        inside = members[block]
        y, x = rows[inside] - block.row_off, columns[inside] - block.col_off
        samples[inside], usable[inside] = planes[:, y, x].T, valid[y, x]

    with closing(source.map(pick, names, list(members), threads)) as done:
        list(done)
    return samples, usable
