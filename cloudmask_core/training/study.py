"""Labelled pixels with their features, computed once, and models fitted to any part of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cloudmask_core import __version__
from cloudmask_core.arrays import Array
from cloudmask_core.declaring import check_range
from cloudmask_core.engine.stacks import Stack, find_input
from cloudmask_core.errors import CloudmaskError, check_deep
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import SIZE_TOLERANCE
from cloudmask_core.io.lists import listed
from cloudmask_core.io.stream import THREADS, Progress, part_of
from cloudmask_core.masks.legends import code_of, common_classes, name_of
from cloudmask_core.masks.scores import Scores, score
from cloudmask_core.models.linear import Linear
from cloudmask_core.models.model import Model
from cloudmask_core.models.recipes import chosen_bands, chosen_recipe
from cloudmask_core.models.reference import nearest_classes, reference
from cloudmask_core.options import (
    RESNET_FORMS,
    TRAINING_FEATURES,
    TRAINING_FEATURES_OF_ANY_BANDS,
    TRAINING_RESOLUTION,
    StudyOptions,
)
from cloudmask_core.sensors.missions import DEFAULT_BANDS
from cloudmask_core.training import boosting, forest, sampling, svm
from cloudmask_core.training.acquisitions import acquisitions
from cloudmask_core.training.deep import deep_planes, train_resnet
from cloudmask_core.training.pairing import labelled_planes, labelled_scenes, open_all, pair_up
from cloudmask_core.training.samples import draw_samples
from cloudmask_core.training.task import Task

log = logging.getLogger(__name__)

MAX_VALUES = 500_000_000
NOISE = 1.5  # times the spread between scenes
KNOWN = 1.0  # scenes that the reference pixels count as
FITTERS = {"xgboost": boosting.fit, "rf": forest.fit, "svm": svm.fit}


@dataclass(frozen=True)
class Table:
    """Every sample's planes under a recipe. `head` is the last layer of a ResNet just trained."""

    recipe: Recipe
    planes: Array
    head: Linear | None = None

    def columns(self, names: Sequence[str], chosen: Array) -> Array:
        """Return some planes of some samples."""
        return self.planes[np.ix_(chosen, [self.recipe.names.index(name) for name in names])]

    def predict(self, model: Model, chosen: Array) -> Array:
        """Return a model's probabilities (classes, samples) for some samples."""
        return model.probabilities(self.columns(model.plane_names, chosen).T)


class Study:
    """Opens the scenes and labels; `draw` then does the first real work."""

    def __init__(
        self,
        scenes: PathName | Sequence[PathName],
        labels: PathName | Sequence[PathName],
        features: str | Recipe | None,
        options: StudyOptions,
    ) -> None:
        self.options, self.scenes = options, labelled_scenes(scenes, labels)
        if not (inputs := [find_input(scene, options) for scene in self.scenes]):
            raise CloudmaskError("Give at least one scene.")
        stack = next((found for found in inputs if isinstance(found, Stack)), None)
        recipe = features if isinstance(features, Recipe) else _recipe(features, stack, options)
        self.sources = open_all(inputs, recipe, options)
        self.pairs = pair_up(self.sources, listed(labels), options.legend, options.field)
        self.files = [file for pair in self.pairs for file in pair.files]
        # A model records the pixel size that training really saw.
        finest = min(source.work.pixel_size for source in self.sources)
        coarser = finest > recipe.pixel_size * SIZE_TOLERANCE
        self.recipe = replace(recipe, pixel_size=finest) if coarser else recipe
        self.trains_resnet = recipe.uses("Deep") and not recipe.resnet
        if self.trains_resnet:
            check_deep("Training a ResNet")
        check_range("samples", options.samples, 100, MAX_VALUES // len(recipe.names))

    def draw(self, progress: Progress) -> None:
        """Set the classes, the samples, and their planes but for those of an untrained ResNet."""
        self.rng = np.random.default_rng(self.options.seed)
        kinds = common_classes(pair.legend for pair in self.pairs)
        samples, counts = draw_samples(self.pairs, kinds, self.options.samples, self.rng)
        recipe = self.recipe
        if self.trains_resnet:
            recipe = recipe.with_groups(recipe.groups.removesuffix("Deep").strip("+") or "S")
        planes, usable, self.skipped, _ = labelled_planes(
            self.pairs, recipe, samples, kinds, progress
        )
        present, numbers = np.unique(samples.labels[usable], return_inverse=True)
        self.samples = replace(samples[usable], labels=numbers)
        self.shallow = Table(recipe, planes if usable.all() else planes[usable])
        self.kinds = [kinds[index] for index in present]
        self.classes = {code_of(kind): name_of(kind) for kind in self.kinds}
        self.acquisitions = acquisitions(self.sources)[self.samples.scenes]
        names = list(self.classes.values())
        if len(names) < 2:
            raise CloudmaskError(
                f"The labels hold only one class, {names[0]}: training needs at least two. "
                "To correct a model with one class, use refine."
            )
        self.labelled = dict(zip(names, counts.sum(axis=0)[present].tolist(), strict=True))
        self.drawn = dict(zip(names, np.bincount(numbers).tolist(), strict=True))

    def folds(self) -> tuple[str, list[Array]]:
        """Return what is held out, and the samples that each fold holds out.

        A class that lies in one fold alone is never held out: no model could then find it.
        """
        s = self.samples
        kind, groups = sampling.groups_to_hold_out(
            self.acquisitions, s.scenes, s.rows, s.columns, s.labels, s.shapes
        )
        if kind == "drawn shapes" and self.pairs[0].shared:
            groups = s.shapes  # a shape is much the same on each of its dates
        count = min(self.options.folds, len(np.unique(groups)))
        if count < 2:
            return kind, []
        fold = sampling.assign_folds(groups, s.labels, count, self.rng)
        names = list(self.classes.values())
        alone = [label for label in range(len(names)) if np.ptp(fold[s.labels == label]) == 0]
        for label in alone:
            log.warning("All the %s is in one place, so validation leaves it out.", names[label])
        if len(names) - len(alone) < 2:
            return kind, []
        fold[np.isin(s.labels, alone)] = -1
        return kind, [fold == number for number in np.unique(fold[fold >= 0])]

    def scores(self, predicted: Array, chosen: Array) -> Scores:
        """Score the classes that were given to some samples."""
        confusion = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(confusion, (self.samples.labels[chosen], predicted[chosen]), 1)
        return score(confusion, list(self.classes.values()))

    def table(self, chosen: Array, progress: Progress) -> Table:
        """Return all the planes. A ResNet that has to be trained sees only the `chosen` samples."""
        if not self.trains_resnet:
            return self.shallow
        paper = self.options.preset == "paper"
        form = self.options.resnet_form or RESNET_FORMS[paper]
        task = self._task(np.empty(0), chosen, part_of(progress, 0, 0.9))
        resnet, head = train_resnet(
            self.sources, self.recipe, self.samples[chosen], task, form, paper
        )
        recipe, rest = replace(self.recipe, resnet=resnet), part_of(progress, 0.9, 0.1)
        planes = deep_planes(self.sources, recipe, self.samples, rest)
        if recipe.groups != "Deep":
            planes = np.hstack([self.shallow.planes, planes])
        return Table(recipe, planes, head)

    def fit(
        self, table: Table, groups: str, classifier: str, chosen: Array, progress: Progress
    ) -> Model:
        """Return a model of some of the table's groups, fitted to the `chosen` samples."""
        recipe, levels = table.recipe.with_groups(groups), {s.level for s in self.sources}
        if classifier != "resnet":
            planes = self._unsettled(table.columns(recipe.names, chosen), chosen)
            task = self._anchored(self._task(planes, chosen, progress), recipe, chosen)
            scorer: Any = FITTERS[classifier](task)
        elif not (scorer := table.head):
            raise CloudmaskError("A ResNet is trained on scenes, not on feature stacks.")
        if not len(scorer.planes) and chosen.all():
            raise CloudmaskError("No feature tells the classes apart: label more pixels.")
        provenance = {
            "software": f"Cloudmask {__version__}",
            "scenes": [
                {"scene": p.source.name, "labels": p.name, "legend": p.legend.name}
                for p in self.pairs
            ],
            "samples": self.drawn,
            "rounds": self.options.rounds,
            "seed": self.options.seed,
        }
        known = () if None in levels else tuple(sorted(map(str, levels)))
        return Model(recipe, self.classes, known, classifier, scorer, provenance)

    def _unsettled(self, planes: Array, chosen: Array) -> Array:
        """Add noise to match how the scenes differ, or a classifier would learn each by heart."""
        if self.options.preset != "paper":
            samples, rng = self.samples[chosen], np.random.default_rng(self.options.seed)
            spread = sampling.spread_between_scenes(
                planes, samples.labels, self.acquisitions[chosen]
            )
            if spread.any():
                planes += NOISE * spread * rng.standard_normal(planes.shape, np.float32)
        return planes

    def _anchored(self, task: Task, recipe: Recipe, chosen: Array) -> Task:
        """Add the bundled model's typical pixels, which count as `KNOWN` scenes more.

        A few labels show a few kinds of each class. These stand for the kinds that they miss.
        """
        known = reference()
        planes, labels = known.under(recipe).T, nearest_classes(self.kinds)[known.codes]
        usable = np.isin(labels, task.labels) & ~np.isnan(planes).any(axis=1)
        if not (usable.any() and recipe.uses("N") and recipe.correction == "none"):
            return task
        planes, labels = planes[usable], labels[usable]
        weights = 1 / np.bincount(labels)[labels]
        weights *= (
            KNOWN / len(np.unique(self.acquisitions[chosen])) * len(task.labels) / weights.sum()
        )
        weights = np.concatenate([task.weights, weights])
        samples, labels = np.vstack([task.samples, planes]), np.concatenate([task.labels, labels])
        return replace(task, samples=samples, labels=labels, weights=weights / weights.mean())

    def _task(self, planes: Array, chosen: Array, progress: Progress) -> Task:
        labels, options = self.samples.labels[chosen], self.options
        weights = sampling.balanced_weights(labels, self.acquisitions[chosen])
        settings = len(self.classes), options.rounds, options.seed, THREADS.get()
        return Task(planes, labels, weights / weights.mean(), *settings, progress)


def usual_groups(options: StudyOptions) -> str:
    """Return the feature groups that `train` takes by default."""
    bands = chosen_bands(options.use_bands) if options.use_bands else DEFAULT_BANDS
    return TRAINING_FEATURES if set(DEFAULT_BANDS) <= set(bands) else TRAINING_FEATURES_OF_ANY_BANDS


def _recipe(features: str | None, stack: Stack | None, options: StudyOptions) -> Recipe:
    usual = (
        stack.recipe if stack else Recipe(DEFAULT_BANDS, usual_groups(options), TRAINING_RESOLUTION)
    )
    recipe = chosen_recipe(options, features, usual)
    weights = {"network": stack.recipe.network, "resnet": stack.recipe.resnet} if stack else {}
    kept: dict[str, Any] = {name: layers for name, layers in weights.items() if layers}
    return replace(recipe, **kept).with_groups(recipe.groups)
