"""`train`: scenes and label rasters to a validated model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from cloudmask_core import __version__, choices
from cloudmask_core.arrays import Array
from cloudmask_core.classify import sampling
from cloudmask_core.classify.boosting import boost
from cloudmask_core.classify.model import Model, save_model
from cloudmask_core.classify.trees import Trees
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError, check_range
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.jobs.lists import listed
from cloudmask_core.jobs.recipes import check_resolution, make_recipe
from cloudmask_core.jobs.samples import Labelled, Samples, draw_samples
from cloudmask_core.jobs.sources import Source, Stack, find_input, open_source
from cloudmask_core.masks.legends import code_of, common_classes, name_of, parse_legend
from cloudmask_core.masks.scores import Scores, score
from cloudmask_core.raster.files import PathName, gdal_settings
from cloudmask_core.raster.grid import SIZE_TOLERANCE
from cloudmask_core.raster.output import Outputs
from cloudmask_core.raster.stream import Progress, no_progress, part_of, thread_count
from cloudmask_core.scene.product import Product
from cloudmask_core.scene.scene import SceneOptions

log = logging.getLogger(__name__)

MAX_SAMPLES = 5_000_000
SAMPLING_SHARE = 0.3  # of the progress bar


@dataclass(frozen=True)
class TrainResult:
    """`samples` counts pixels by class. `validation` scores held-out samples, if any were."""

    output: str
    samples: dict[str, int]
    validated_by: str | None
    validation: Scores | None


def train(
    scenes: PathName | Sequence[PathName],
    labels: PathName | Sequence[PathName],
    output: PathName,
    *,
    legend: str | Sequence[str] = "cloudmask",
    features: str | Recipe | None = None,
    use_bands: str | Sequence[str] | None = None,
    resolution: float | None = None,
    classifier: str = choices.CLASSIFIERS[0],
    samples: int = choices.TRAINING_SAMPLES,
    rounds: int = choices.TRAINING_ROUNDS,
    folds: int = choices.TRAINING_FOLDS,
    seed: int = 0,
    bands: str | Sequence[str] | None = None,
    offset: str | int = "auto",
    level: str = "auto",
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> TrainResult:
    """Train on pairs of a scene and a label raster, and write the model file.

    `legend` is one for all the labels, or one for each. The classes are the finest that every
    legend can tell apart. `features`, `use_bands` and `resolution` default to those of the first
    stack among the scenes, or else to S+C of B02, B03, B04 and B08 at 30 m; a whole `Recipe` may
    be given as `features` instead. The model is fitted to all samples;
    `folds` other fits, each with a part held out, give the validation.
    """
    options, threads = SceneOptions(bands, offset, level, pixel_size), thread_count(threads)
    scenes, labels, legends = listed(scenes), listed(labels), listed(legend)
    _check_pairs(len(scenes), len(labels), len(legends))
    _check_settings(classifier, samples, rounds, folds, seed)
    check_resolution(resolution)
    parsed = [parse_legend(name) for name in legends] * (len(labels) // len(legends))
    classes = common_classes(parsed)
    rng = np.random.default_rng(seed)

    with gdal_settings(threads):
        inputs = [find_input(scene, options) for scene in scenes]
        recipe = _recipe(inputs, features, use_bands, resolution)
        sources = _open_all(inputs, recipe, options)
        pairs = [Labelled(*pair) for pair in zip(sources, labels, parsed, strict=True)]
        with Outputs([*labels, *(file for source in sources for file in source.files)]) as outputs:
            path = outputs.add(output)
            sampling_progress = part_of(progress, 0, SAMPLING_SHARE)
            drawn = draw_samples(
                pairs, classes, recipe.names, samples, rng, threads, sampling_progress
            )
            present, numbers = np.unique(drawn.labels, return_inverse=True)
            drawn = replace(drawn, labels=numbers)
            names = {code_of(classes[index]): name_of(classes[index]) for index in present}
            counts = dict(zip(names.values(), np.bincount(numbers).tolist(), strict=True))
            if len(names) < 2:
                raise CloudmaskError(
                    f"The labels hold only one class, {next(iter(counts))}: "
                    "training needs at least two."
                )

            def fit(chosen: Array, number: int) -> Trees:
                picked, share = drawn.labels[chosen], (1 - SAMPLING_SHARE) / (folds + 1)
                weights = sampling.balanced_weights(picked, drawn.scenes[chosen])
                step = part_of(progress, SAMPLING_SHARE + number * share, share)
                return boost(
                    drawn.planes[chosen], picked, weights, len(names), rounds, seed, threads, step
                )

            trees = fit(np.ones(len(numbers), bool), 0)
            if (trees.feature < 0).all():
                raise CloudmaskError("No feature tells the classes apart: label more pixels.")
            method, scores = _validate(drawn, list(counts), folds, rng, fit)
            provenance = {
                "software": f"Cloudmask {__version__}",
                "scenes": [
                    {"scene": p.source.name, "labels": Path(p.labels).name, "legend": p.legend.name}
                    for p in pairs
                ],
                "samples": counts,
                "rounds": rounds,
                "seed": seed,
                "validated_by": method,
                "validation": scores and asdict(scores),
            }
            recipe, levels = _fitted_to(recipe, sources)
            save_model(Model(recipe, names, levels, classifier, trees, provenance), path)
    progress(1)
    return TrainResult(outputs.final(path), counts, method, scores)


def _check_pairs(scenes: int, labels: int, legends: int) -> None:
    if not scenes or scenes != labels:
        raise CloudmaskError(
            "Each scene needs one label raster, "
            f"but there are {scenes} scenes and {labels} of those."
        )
    if legends not in (1, labels):
        raise CloudmaskError(f"Give one legend, or one for each of the {labels} label rasters.")


def _check_settings(classifier: str, samples: int, rounds: int, folds: int, seed: int) -> None:
    if classifier not in choices.CLASSIFIERS:
        raise CloudmaskError(f"--classifier must be one of {', '.join(choices.CLASSIFIERS)}.")
    check_range("--samples", samples, 100, MAX_SAMPLES)
    check_range("--rounds", rounds, 1, 5000)
    check_range("--seed", seed, 0, 2**31 - 1)
    if folds:
        check_range("--folds, unless 0,", folds, 2, 50)


def _recipe(
    inputs: Sequence[Product | Stack],
    features: str | Recipe | None,
    use_bands: str | Sequence[str] | None,
    resolution: float | None,
) -> Recipe:
    if isinstance(features, Recipe):
        return features
    usual = Recipe(choices.DEFAULT_BANDS, choices.TRAINING_FEATURES, choices.TRAINING_RESOLUTION)
    usual = next((found.recipe for found in inputs if isinstance(found, Stack)), usual)
    return make_recipe(
        features or usual.groups, use_bands or usual.bands, resolution or usual.pixel_size
    )


def _open_all(
    inputs: Sequence[Product | Stack], recipe: Recipe, options: SceneOptions
) -> list[Source]:
    """Open every scene. One that is white all over may take the offset that all the others share.

    Such a scene can never prove its own, and a tenth more or less leaves it a white scene.
    """
    opened: dict[int, Source] = {}
    overcast: dict[int, OffsetUnknownError] = {}
    for index, found in enumerate(inputs):
        try:
            opened[index] = open_source(found, recipe, recipe.names, options)
        except OffsetUnknownError as error:
            if not error.overcast:
                raise
            overcast[index] = error
    offsets = {source.tags.get("CLOUDMASK_OFFSET") for source in opened.values()}
    for index, unknown in overcast.items():
        if offsets not in ({"0"}, {"-1000"}):
            raise unknown
        shared = replace(options, offset=str(next(iter(offsets))))
        log.warning(
            "%s is too bright to show its offset, so it is trained on with the other scenes' %s.",
            *(inputs[index].name, shared.offset),
        )
        opened[index] = open_source(inputs[index], recipe, recipe.names, shared)
    return [opened[index] for index in range(len(inputs))]


def _fitted_to(recipe: Recipe, sources: Sequence[Source]) -> tuple[Recipe, tuple[str, ...]]:
    """Return the recipe at the pixel size that training really saw, and the levels that it saw."""
    finest = min(source.work.pixel_size for source in sources)
    levels = {source.level for source in sources}
    known = () if None in levels else tuple(sorted(map(str, levels)))
    coarser = finest > recipe.pixel_size * SIZE_TOLERANCE
    return replace(recipe, pixel_size=finest) if coarser else recipe, known


def _validate(
    drawn: Samples,
    names: Sequence[str],
    folds: int,
    rng: np.random.Generator,
    fit: Callable[[Array, int], Trees],
) -> tuple[str | None, Scores | None]:
    """Predict every sample from a fit that saw neither it nor its scene or spatial block."""
    scenes_with = [len(np.unique(drawn.scenes[drawn.labels == k])) for k in range(len(names))]
    by_scene = (
        len(np.unique(drawn.scenes)) >= sampling.MIN_SCENES_TO_HOLD_OUT and min(scenes_with) > 1
    )
    groups = drawn.scenes if by_scene else drawn.scenes * sampling.BLOCKS_A_SIDE**2 + drawn.blocks
    folds = min(folds, len(np.unique(groups)))
    if folds < 2:
        return None, None
    fold = sampling.assign_folds(groups, drawn.labels, folds, rng)
    confusion = np.zeros((len(names), len(names)), np.int64)
    for number in range(folds):
        held = fold == number
        predicted = fit(~held, number + 1).scores(drawn.planes[held].T).argmax(axis=0)
        np.add.at(confusion, (drawn.labels[held], predicted), 1)
    method = f"held-out {'scenes' if by_scene else 'spatial blocks'}, {folds} folds"
    return method, score(confusion, names)
