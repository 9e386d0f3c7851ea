"""A classifier with its recipe, and the file that holds both (docs/model-format.md)."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.archive import Arrays, filed, read_archive, under, write_archive
from cloudmask_core.masks.codes import CLASS_NAMES
from cloudmask_core.models.linear import Linear
from cloudmask_core.models.logits import Logits
from cloudmask_core.models.migration import stored_recipe
from cloudmask_core.models.refinement import Refinement
from cloudmask_core.models.trees import Trees
from cloudmask_core.options import LEVELS

NETWORK = "network"  # the classifier of the bundled maskers, which users cannot train
SCORERS = {"xgboost": Trees, "rf": Trees, "svm": Linear, "resnet": Linear, NETWORK: Logits}


@dataclass(frozen=True)
class Model:
    """`classes` names each mask code, in the order of the scores; `levels` is empty if unknown.

    `refinement` corrects the classifier's probabilities.
    """

    recipe: Recipe
    classes: Mapping[int, str]
    levels: tuple[str, ...]
    classifier: str
    scorer: Trees | Linear | Logits
    provenance: Mapping[str, Any]
    refinement: Refinement | None = None

    @cached_property
    def used(self) -> Array:
        """The positions of the recipe's planes that the model looks at."""
        more = self.refinement.planes if self.refinement else self.scorer.planes
        return np.union1d(self.scorer.planes, more)

    @property
    def plane_names(self) -> list[str]:
        """The names of those planes."""
        return [self.recipe.names[index] for index in self.used]

    def on(self, recipe: Recipe) -> Model:
        """Return the same model under a recipe that has more planes."""
        numbers = np.array([recipe.names.index(name) for name in self.recipe.names])
        return replace(self._renumbered(numbers), recipe=recipe)

    def probabilities(self, planes: Array) -> Array:
        """Return class probabilities (classes, ...) from the planes of `plane_names`."""
        flat, compact = planes.reshape(len(planes), math.prod(planes.shape[1:])), self._compact
        probabilities = compact.scorer.scores(flat)
        if self.classifier not in ("rf", NETWORK):
            probabilities = _softmax(probabilities)
        if compact.refinement:
            probabilities = compact.refinement.correct(probabilities, flat)
        return probabilities.reshape(-1, *planes.shape[1:])

    @cached_property
    def _compact(self) -> Model:
        return self._renumbered(np.searchsorted(self.used, np.arange(len(self.recipe.names))))

    def _renumbered(self, numbers: Array) -> Model:
        refinement = self.refinement.renumbered(numbers) if self.refinement else None
        return replace(self, scorer=self.scorer.renumbered(numbers), refinement=refinement)


def _softmax(scores: Array) -> Array:
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def save_model(model: Model, path: Path | io.BytesIO) -> None:
    """Write the model with the weights of its features."""
    recipe, arrays = model.recipe.stored()
    manifest = {
        "classifier": model.classifier,
        "recipe": recipe,
        "planes": model.recipe.names,
        "levels": model.levels,
        "classes": [{"code": code, "name": name} for code, name in model.classes.items()],
        "refined": model.refinement is not None,
        "provenance": model.provenance,
    }
    for folder, part in ("scorer", model.scorer), ("refinement", model.refinement):
        if part:
            arrays |= filed(folder, part)
    write_archive(path, manifest, arrays)


def load_model(path: Path) -> Model:
    """Read and validate a model file, which is not trusted."""
    return read_archive(path, "mask", _assemble)


def _assemble(manifest: Mapping[str, Any], arrays: Arrays) -> Model:
    model = Model(
        stored_recipe(manifest["recipe"], arrays),
        {int(entry["code"]): str(entry["name"]) for entry in manifest["classes"]},
        tuple(manifest["levels"]),
        manifest["classifier"],
        SCORERS[manifest["classifier"]](**under("scorer", arrays)),
        dict(manifest["provenance"]),
        Refinement(**under("refinement", arrays)) if manifest["refined"] else None,
    )
    if not (
        tuple(manifest["planes"]) == model.recipe.names
        and set(model.levels) <= set(LEVELS)
        and list(model.classes) == sorted(model.classes.keys() & CLASS_NAMES.keys())
        and len(model.classes) > 1
        and isinstance(model.provenance.get("refined_on", []), list)
        and all(name.isprintable() for name in model.classes.values())
    ):
        raise ValueError("its manifest is not valid")
    for part in model.scorer, model.refinement:
        if part:
            part.check(len(model.recipe.names), len(model.classes))
    if not len(model.used):
        raise ValueError("it looks at no plane")
    return model
