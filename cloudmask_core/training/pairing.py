"""Opening scenes with their labels, for the jobs that learn from them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.engine.sources import Source
from cloudmask_core.engine.stacks import Stack, open_source
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.files import PathName
from cloudmask_core.io.lists import listed, one_each
from cloudmask_core.io.stream import Progress
from cloudmask_core.labels.opening import is_layer, open_labels
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.legends import Legend
from cloudmask_core.options import MaskOptions, SceneOptions
from cloudmask_core.scene.listing import several_scenes
from cloudmask_core.scene.scene import where_unproved
from cloudmask_core.sensors.product import Product
from cloudmask_core.training.dates import true_on_their_dates
from cloudmask_core.training.samples import Labelled, Samples, gather

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pair(Labelled):
    """`skipped` counts the features of a layer that were left out, by cause."""

    name: str
    legend: Legend
    files: Sequence[PathName]
    skipped: dict[str, int]


def labelled_scenes(scenes: Any, labels: Any) -> list[PathName]:
    """Return the scenes. Under one layer of labels, a folder stands for those that it holds."""
    given, layers = listed(scenes), listed(labels)
    if len(layers) == 1 and is_layer(layers[0]):
        return [scene for each in given for scene in several_scenes(each) or [each]]
    return list(given)


def pair_up(
    sources: Sequence[Source], labels: Sequence[PathName], legend: object, field: str | None
) -> list[Pair]:
    """Check each scene's labels. One layer serves every scene, and need not reach them all."""
    if shared := len(labels) == 1 < len(sources) and is_layer(labels[0]):
        labels = [*labels] * len(sources)
    if len(sources) != len(labels):
        raise CloudmaskError(
            "Each scene needs one raster or layer of labels, "
            f"but there are {len(sources)} scenes and {len(labels)} of those."
        )
    pairs, legends = list[Pair](), one_each(legend, labels, "legend", "labels")
    for source, path, text in zip(sources, labels, legends, strict=True):
        opener: Callable[[], Any] = partial(open_labels, path, text, field, MaskOptions(), True)
        with opener() as opened:
            if isinstance(opened, MaskReader) or not shared:
                opened.place_on(source.grid, source.name)
            else:
                opened.share_with(source.grid, source.tags.get("CLOUDMASK_DATE"))
        if is_layer(path):  # it is in memory, and has had its say in the log
            opener = partial(nullcontext, opened)
        left_out = {} if isinstance(opened, MaskReader) else dict(opened.skipped)
        files = [*source.files, path, *opened.files]
        left_out = {} if shared and pairs else left_out
        pairs.append(Pair(source, opener, shared, opened.name, opened.legend, files, left_out))
    return pairs


class Found(NamedTuple):
    """The samples' planes (samples, planes), and which can be used. `more` all have data."""

    planes: Array
    usable: Array
    skipped: dict[str, int]
    more: Array


def labelled_planes(
    pairs: Sequence[Pair],
    recipe: Recipe,
    samples: Samples,
    kinds: Sequence[int],
    progress: Progress,
    more: Samples | None = None,
) -> Found:
    """Compute the planes of labelled samples, and in the same pass those of `more` pixels."""
    wanted = Samples.joined([samples, more]) if more else samples
    gathered = gather([pair.source for pair in pairs], recipe, wanted, progress)
    (planes, others), (usable, valid) = (np.split(each, [len(samples)]) for each in gathered)
    for scene in np.setdiff1d(samples.scenes, samples.scenes[usable]):
        if not (pairs[scene].shared and usable.any()):
            raise CloudmaskError(
                f"The labels of {pairs[scene].source.name} lie only on its nodata."
            )
    counts = Counter({"pixels on nodata": int(np.count_nonzero(~usable))})
    if pairs[0].shared:
        meanings = np.array(kinds)[samples.labels[usable]]
        true = true_on_their_dates(samples[usable], meanings, recipe.names, planes[usable])
        counts["pixels that look otherwise on that date"] = int(np.count_nonzero(~true))
        usable[usable] = true
    for pair in pairs:
        counts.update({f"features with {cause}": n for cause, n in pair.skipped.items()})
    return Found(planes, usable, dict(+counts), others[valid])


def open_all(
    inputs: Sequence[Product | Stack], recipe: Recipe, options: SceneOptions
) -> list[Source]:
    """Open every scene. One that is white all over may take the offset that all the others share.

    Such a scene can never prove its own, and a tenth more or less leaves it a white scene.
    """

    def with_offset(found: Product | Stack, offset: str | int) -> Source:
        return open_source(found, recipe, recipe.names, options.but(offset=offset))

    opened: dict[int, Source] = {}
    overcast: dict[int, OffsetUnknownError] = {}
    for index, found in enumerate(inputs):
        try:
            attempt = partial(with_offset, found)
            opened[index] = (
                where_unproved(attempt, options.offset) if inputs[1:] else attempt(options.offset)
            )
        except OffsetUnknownError as error:
            if not error.overcast:
                raise
            overcast[index] = error
    offsets = {source.tags.get("CLOUDMASK_OFFSET") for source in opened.values()}
    for index, unknown in overcast.items():
        if offsets not in ({"0"}, {"-1000"}):
            raise unknown
        shared = str(next(iter(offsets)))
        log.warning(
            "%s is too bright to show its offset, so it is trained on with the other scenes' %s.",
            *(inputs[index].name, shared),
        )
        opened[index] = with_offset(inputs[index], shared)
    return [opened[index] for index in range(len(inputs))]
