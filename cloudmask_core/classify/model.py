"""A classifier with its recipe, and the file that holds both (docs/model-format.md)."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.choices import CLASS_NAMES, CLASSIFIERS, LEVELS
from cloudmask_core.classify.trees import Trees
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.network import Network
from cloudmask_core.features.recipe import Recipe

FORMAT = "cloudmask-model"
VERSION = 1
MANIFEST = "manifest.json"
NETWORK = "network/"
MAX_EXPANDED_BYTES = 512 << 20

_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Model:
    """`classes` names each mask code, in the order of the scores; `levels` is empty if unknown."""

    recipe: Recipe
    classes: Mapping[int, str]
    levels: tuple[str, ...]
    classifier: str
    trees: Trees
    provenance: Mapping[str, Any]

    @cached_property
    def _used(self) -> tuple[Trees, Array]:
        return self.trees.on_used_planes()

    @property
    def plane_names(self) -> list[str]:
        """The planes of the recipe that the classifier looks at."""
        return [self.recipe.names[index] for index in self._used[1]]

    def probabilities(self, planes: Planes) -> Planes:
        """Return class probabilities (classes, rows, columns) from the planes of `plane_names`."""
        scores = self._used[0].scores(planes.reshape(len(planes), -1))
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores.reshape(-1, *planes.shape[1:])


def save_model(model: Model, path: Path) -> None:
    """Write a zip of the manifest and the arrays. The same model always gives the same bytes."""
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "classifier": model.classifier,
        "recipe": model.recipe.to_json(),
        "planes": model.recipe.names,
        "levels": model.levels,
        "classes": [{"code": code, "name": name} for code, name in model.classes.items()],
        "provenance": model.provenance,
    }
    arrays = {f"trees/{field.name}": getattr(model.trees, field.name) for field in fields(Trees)}
    if network := model.recipe.network:
        arrays |= {f"{NETWORK}{name}": array for name, array in network.arrays.items()}
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, content: str | bytes) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        add(MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            add(f"{name}.npy", buffer.getvalue())


def load_model(path: Path) -> Model:
    """Read and validate a model file, which is not trusted."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_BYTES:
                raise ValueError(f"it expands to over {MAX_EXPANDED_BYTES >> 20} MB")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] == FORMAT and manifest["version"] > VERSION:
                raise CloudmaskError(
                    f"{path.name} was made by a newer Cloudmask: upgrade to use it."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(
                    io.BytesIO(archive.read(name)), allow_pickle=False
                )
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        return _assemble(manifest, arrays)
    except _DAMAGE as error:
        cause = str(error).strip("'\".").splitlines()[0] if str(error) else type(error).__name__
        raise CloudmaskError(
            f"{path.name} is damaged or is not a Cloudmask model ({cause})."
        ) from error


def _assemble(manifest: Mapping[str, Any], arrays: Mapping[str, Array]) -> Model:
    weights = {n.removeprefix(NETWORK): a for n, a in arrays.items() if n.startswith(NETWORK)}
    model = Model(
        Recipe.from_json(manifest["recipe"], lambda: Network(weights)),
        {int(entry["code"]): str(entry["name"]) for entry in manifest["classes"]},
        tuple(manifest["levels"]),
        manifest["classifier"],
        Trees(**{field.name: arrays[f"trees/{field.name}"] for field in fields(Trees)}),
        dict(manifest["provenance"]),
    )
    if not (
        (manifest["format"], manifest["version"]) == (FORMAT, VERSION)
        and model.classifier in CLASSIFIERS
        and tuple(manifest["planes"]) == model.recipe.names
        and set(model.levels) <= set(LEVELS[1:])
        and list(model.classes) == sorted(model.classes.keys() & CLASS_NAMES.keys())
        and all(name.isprintable() for name in model.classes.values())
    ):
        raise ValueError("its manifest is not valid")
    model.trees.check(len(model.recipe.names), len(model.classes))
    return model
