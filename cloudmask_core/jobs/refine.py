"""`refine`: a model and a few samples drawn over its mistakes to a corrected model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.engine.either import whichever_offset
from cloudmask_core.engine.masker import Masker, open_with_model
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import Outputs
from cloudmask_core.io.raster import keeping_open
from cloudmask_core.io.stream import part_of
from cloudmask_core.jobs.predict import written
from cloudmask_core.masks.codes import Code, Meaning
from cloudmask_core.masks.legends import meaning_of, name_of
from cloudmask_core.models.model import Model, save_model
from cloudmask_core.models.recipes import with_groups
from cloudmask_core.models.refinement import Refinement
from cloudmask_core.options import AreaOptions, Predict, Refine
from cloudmask_core.training.pairing import Pair, pair_up, skipped
from cloudmask_core.training.samples import draw_samples, gather
from cloudmask_core.training.study import Table

SAMPLES = 10_000
# Neighbours say much the same, so a shape of n pixels counts as sqrt(n / 9) observations.
PIXELS_AN_OBSERVATION = 9


@dataclass(frozen=True)
class RefineResult:
    """For each class drawn: its pixels, and the share of them that each model has right."""

    output: str
    samples: dict[str, int]
    right_before: dict[str, float]
    right_after: dict[str, float]
    skipped: dict[str, int]
    mask: str | None = None
    classes: dict[int, str] | None = None  # of the mask


@job(Refine)
@keeping_open()
def refine(options: Refine) -> RefineResult:
    """Write a model that gives the drawn classes to pixels like the drawn ones, and keeps the rest.

    `labels` are polygons, points or a raster, and may hold only one class. With no `model`, the
    bundled one that suits the scene is refined. A refined model can be refined again.
    """
    opener = partial(open_with_model, options.scene, options.model, options, _ready)
    origin, base, source = whichever_offset(opener)
    (pair,) = pair_up([source], [options.labels], options.legend, options.field)
    with Outputs([*pair.files, origin]) as outputs:
        path = outputs.add(options.output)
        mask = outputs.add_raster(options.mask) if options.mask else None
        kinds = sorted(pair.legend.meanings, key=int.bit_count, reverse=True)
        samples, _ = draw_samples([pair], kinds, SAMPLES, np.random.default_rng(0))
        recipe, step = base.recipe, part_of(options.progress, 0, 0.4 if mask else 0.9)
        planes, usable = gather([source], recipe, samples, step)
        if not usable.any():
            raise CloudmaskError(f"The labels of {source.name} lie only on its nodata.")
        samples, table = samples[usable], Table(recipe, planes)
        meanings = np.array(kinds)[samples.labels]
        allowed = _allowed(base, meanings, pair)
        _, shape, sizes = np.unique(
            samples.shapes * len(kinds) + samples.labels, return_inverse=True, return_counts=True
        )
        weights = 1 / np.sqrt(PIXELS_AN_OBSERVATION * sizes[shape])
        before = table.predict(base, usable)
        refinement = cast(Refinement, base.refinement).fitted(
            before, planes[usable].T, allowed, weights
        )
        history = [
            *base.provenance.get("refined_on", ()),
            {"scene": source.name, "labels": pair.name},
        ]
        provenance = {**base.provenance, "refined_on": history}
        save_model(refined := replace(base, refinement=refinement, provenance=provenance), path)
        if mask:
            given = options.but(progress=part_of(options.progress, 0.4, 0.6)).values_for(
                AreaOptions
            )
            masking = Predict(options.scene, mask, **given)
            classes = written(Masker(path, refined, source, masking), masking).classes
    options.progress(1)
    members = {name_of(kind): meanings == kind for kind in np.unique(meanings).tolist()}

    def right(probabilities: Array) -> dict[str, float]:
        hits = allowed[probabilities.argmax(axis=0), np.arange(len(samples))]
        return {name: float(hits[inside].mean()) for name, inside in members.items()}

    counts = {name: int(inside.sum()) for name, inside in members.items()}
    after = table.predict(refined, usable)
    scores = counts, right(before), right(after), skipped([pair], usable)
    return RefineResult(
        outputs.final(path), *scores, outputs.final_if(mask), classes if mask else None
    )


def _ready(model: Model) -> Model:
    """Return the model with a refinement, which may be empty, and the planes that it needs."""
    if model.refinement:
        return model
    recipe = with_groups(model.recipe, f"{model.recipe.groups}+S+C")
    always = replace(recipe, bands=recipe.required, groups="S+C").names
    refinement = Refinement.empty(recipe.names, always, len(model.classes))
    return replace(model.on(recipe), refinement=refinement)


def _allowed(model: Model, meanings: Array, pair: Pair) -> Array:
    """Return which of the model's classes (classes, pixels) would be right for each pixel."""
    classes = {code: meaning_of(name, 1 << code) for code, name in model.classes.items()}
    if classes.get(Code.GROUND) == Meaning.CLEAR and not any(
        kind & Meaning.SHADOW for kind in classes.values()
    ):
        classes[Code.GROUND] |= Meaning.SHADOW  # a cloud-or-clear model's clear
    allowed = np.array(list(classes.values()))[:, None] & meanings > 0
    for meaning in meanings[~allowed.any(axis=0)][:1].tolist():
        raise CloudmaskError(
            f"{pair.name} holds {name_of(meaning)}, but the model knows only "
            f"{', '.join(model.classes.values())}."
        )
    return np.asarray(allowed)
