"""Drawing training samples from scenes and their labels, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.declaring import spell
from cloudmask_core.engine.sources import Source, cut
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.grid import tiles
from cloudmask_core.io.stream import Progress
from cloudmask_core.labels.opening import Labels
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.training.sampling import quotas

LABEL_ROWS = 256


@dataclass(frozen=True)
class Labelled:
    """A scene, and a way to open its labels: there may be more pairs than files can be open."""

    source: Source
    open: Callable[[], Labels]
    shared: bool  # the labels are one layer that every scene has

    def strips(self, classes: Sequence[int]) -> Iterator[tuple[int, Array, Array]]:
        """Yield each strip's first row, class numbers, and shapes (from 1; in a raster, 0).

        `len(classes)` stands for no label.
        """
        numbers, work = np.full(256, len(classes), np.uint8), self.source.work
        for number, members in enumerate(classes):
            inside = np.arange(256) | members == members
            numbers[inside & (np.arange(256) > 0)] = number
        with self.open() as labels:
            labels.place_on(self.source.grid, self.source.name)
            for window in tiles(work.whole, LABEL_ROWS, work.width):
                if isinstance(labels, MaskReader):
                    meanings = labels.read_on(work.crop(window), majority=True)
                    shapes = np.zeros(meanings.shape, np.int32)
                else:
                    shapes = labels.features_on(work.crop(window), small=True)
                    meanings = labels.meanings_of(shapes)
                yield window.row_off, numbers[meanings], shapes


@dataclass(frozen=True)
class Samples:
    """Each pixel's scene number, place on its working grid, class number, and drawn shape."""

    scenes: Array
    rows: Array
    columns: Array
    labels: Array
    shapes: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Array) -> Samples:
        return Samples(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Samples]) -> Samples:
        """Return the samples of all parts."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def draw_samples(
    pairs: Sequence[Labelled], classes: Sequence[int], budget: int, rng: np.random.Generator
) -> tuple[Samples, Array]:
    """Share the budget out over the labelled pixels; return their counts (scenes, classes) too."""
    counts = np.array([_count(pair, classes) for pair in pairs])
    for pair, own in zip(pairs, counts, strict=True):
        if not (counts if pair.shared else own).any():
            raise CloudmaskError(
                f"No pixel of {pair.source.name} has a class: check that the labels cover the "
                f"scene, and name their legend with {spell('legend')}."
            )
    parts = [
        replace(part, scenes=part.scenes + scene)
        for scene, (pair, quota) in enumerate(zip(pairs, quotas(counts, budget), strict=True))
        for part in _choose(pair, classes, counts[scene], quota, rng)
    ]
    return Samples.joined(parts), counts


def _count(pair: Labelled, classes: Sequence[int]) -> Array:
    size = len(classes) + 1
    each = [np.bincount(strip.ravel(), minlength=size) for _, strip, _ in pair.strips(classes)]
    counts: Array = np.sum(each, axis=0)[:-1]
    return counts


def _choose(
    pair: Labelled, classes: Sequence[int], counts: Array, quota: Array, rng: np.random.Generator
) -> Iterator[Samples]:
    """Draw by rank among a class's pixels in reading order, which no block size can change."""
    ranks = [np.sort(rng.choice(n, k, replace=False)) for n, k in zip(counts, quota, strict=True)]
    for top, strip, shapes in pair.strips(classes):
        for label, wanted in enumerate(ranks):
            places = np.flatnonzero(strip == label)
            here = wanted[wanted < len(places)]
            ranks[label] = wanted[len(here) :] - len(places)
            y, x = np.divmod(places[here], strip.shape[1])
            yield Samples(0 * y, y + top, x, np.full(len(y), label), shapes[y, x])


def gather(
    sources: Sequence[Source], recipe: Recipe, samples: Samples, progress: Progress
) -> tuple[Array, Array]:
    """Return the samples' planes and validity, computing only the blocks that hold one."""
    planes = np.empty((len(samples), len(recipe.names)), np.float32)
    usable = np.empty(len(samples), bool)

    def pick(inside: Array, block: Window, values: Planes, valid: Array) -> None:
        y, x = samples.rows[inside] - block.row_off, samples.columns[inside] - block.col_off
        planes[inside], usable[inside] = values[:, y, x].T, valid[y, x]

    visit(sources, recipe, samples, pick, progress)
    return planes, usable


def visit(
    sources: Sequence[Source],
    recipe: Recipe,
    samples: Samples,
    work: Callable[[Array, Window, Planes, Array], None],
    progress: Progress,
) -> None:
    """Give `work` the samples in each block that has any, the block, its planes and validity."""
    for scene, own in _grouped(samples.scenes).items():
        source = sources[scene].under(recipe)
        blocks = cut(source.work.whole, len(recipe.names))
        height, width = blocks[0].height, blocks[0].width
        across = -(-source.work.width // width)
        homes = _grouped(samples.rows[own] // height * across + samples.columns[own] // width)
        members = {blocks[home]: own[inside] for home, inside in homes.items()}

        def run(block: Window, *made: Array, members: dict[Window, Array] = members) -> None:
            work(members[block], block, *made)

        with closing(source.map(run, recipe.names, list(members))) as results:
            for done, _ in enumerate(results, 1):
                progress((scene + done / len(members)) / len(sources))


def _grouped(keys: Array) -> dict[int, Array]:
    order = np.argsort(keys, kind="stable")
    used, starts = np.unique(keys[order], return_index=True)
    return dict(zip(used.tolist(), np.split(order, starts[1:]), strict=False))
