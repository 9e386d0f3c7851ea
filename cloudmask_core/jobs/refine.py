"""`refine`: a model and a few samples drawn over its mistakes to a corrected model."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine.masker import Masker, check_level, open_with_model
from cloudmask_core.engine.sources import Source
from cloudmask_core.engine.stacks import find_input
from cloudmask_core.engine.unknown_offset import whichever_offset
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import existing
from cloudmask_core.io.output import Outputs
from cloudmask_core.io.raster import keeping_open
from cloudmask_core.io.stream import part_of
from cloudmask_core.jobs.predict import written
from cloudmask_core.masks.codes import Code, Meaning
from cloudmask_core.masks.legends import meaning_of, name_of
from cloudmask_core.models.model import Model, load_model, save_model
from cloudmask_core.models.recipes import with_groups
from cloudmask_core.models.refinement import SETTING, Evidence, Refinement
from cloudmask_core.models.starter import starter_for
from cloudmask_core.options import AreaOptions, Predict, Refine
from cloudmask_core.scene.listing import several_scenes
from cloudmask_core.training.anchors import anchors, around
from cloudmask_core.training.pairing import Pair, labelled_planes, open_all, pair_up
from cloudmask_core.training.samples import draw_samples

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
    bundled one that suits the scene is refined. A refined model can be refined again. One layer
    serves several scenes, such as the dates of a folder.
    """
    origin, base, sources = _opened(options)
    pairs = pair_up(sources, [options.labels], options.legend, options.field)
    (source, *others), pair = sources, pairs[0]
    if others and options.mask:
        raise CloudmaskError(
            f"{spell('mask')} is for one scene: give the new model to predict to mask them all."
        )
    with Outputs([origin, *(file for each in pairs for file in each.files)]) as outputs:
        path = outputs.add(options.output)
        mask = outputs.add_raster(options.mask) if options.mask else None
        kinds = sorted(pair.legend.meanings, key=int.bit_count, reverse=True)
        rng, step = np.random.default_rng(0), part_of(options.progress, 0, 0.4 if mask else 0.9)
        samples, _ = draw_samples(pairs, kinds, SAMPLES, rng)
        near = around(samples, sources, rng)
        found = labelled_planes(pairs, base.recipe, samples, kinds, step, near)
        samples, planes = samples[found.usable], found.planes[found.usable].T
        meanings, classes = np.array(kinds)[samples.labels], _meanings(base)
        allowed = _allowed(base, classes, meanings, pair)
        keys = [samples.scenes, samples.shapes, samples.labels]
        _, shape, sizes = np.unique(keys, axis=1, return_inverse=True, return_counts=True)
        weights = 1 / np.sqrt(PIXELS_AN_OBSERVATION * sizes[shape])
        before = base.probabilities(planes[base.used])
        drawn = Evidence(planes, before, allowed, weights)
        held = anchors(base, classes, found.more.T)
        refinement = cast(Refinement, base.refinement)
        setting = np.isin(np.array(base.recipe.names)[refinement.planes], list(SETTING))
        refinement = refinement.fitted(drawn, *held, setting)
        history = [
            *base.provenance.get("refined_on", ()),
            *({"scene": each.name, "labels": pair.name} for each in sources),
        ]
        provenance = {**base.provenance, "refined_on": history}
        save_model(refined := replace(base, refinement=refinement, provenance=provenance), path)
        if mask:
            given = options.but(progress=part_of(options.progress, 0.4, 0.6)).values_for(
                AreaOptions
            )
            masking = Predict(options.scene, mask, **given)
            names = written(Masker(path, refined, source, masking), masking).classes
    options.progress(1)
    members = {name_of(kind): meanings == kind for kind in np.unique(meanings).tolist()}

    def right(probabilities: Array) -> dict[str, float]:
        hits = allowed[probabilities.argmax(axis=0), np.arange(len(samples))]
        return {name: float(hits[inside].mean()) for name, inside in members.items()}

    counts = {name: int(inside.sum()) for name, inside in members.items()}
    after = refined.probabilities(planes[refined.used])
    scores = counts, right(before), right(after), found.skipped
    return RefineResult(
        outputs.final(path), *scores, outputs.final_if(mask), names if mask else None
    )


def _opened(options: Refine) -> tuple[Path, Model, list[Source]]:
    """Return the model's file, the model, and each scene."""
    if not (scenes := several_scenes(options.scene)):
        opener = partial(open_with_model, options.scene, options.model, options, _ready)
        origin, model, source = whichever_offset(opener)
        return origin, model, [source]
    inputs = [find_input(scene, options) for scene in scenes]
    shared = set.intersection(*(set(each.bands) for each in inputs))
    origin = existing(options.model) if options.model else starter_for(shared)
    model = _ready(load_model(origin))
    sources = open_all(inputs, model.recipe, options)
    for source in sources:
        check_level(model, source)
    return origin, model, sources


def _ready(model: Model) -> Model:
    """Return the model with a refinement, which may be empty, and the planes that it needs."""
    if model.refinement:
        return model
    recipe = with_groups(model.recipe, f"{model.recipe.groups}+S+C")
    return replace(model.on(recipe), refinement=Refinement.empty(recipe.names, len(model.classes)))


def _meanings(model: Model) -> Array:
    """Return what each of the model's classes stands for."""
    classes = {code: meaning_of(name, 1 << code) for code, name in model.classes.items()}
    if classes.get(Code.GROUND) == Meaning.CLEAR and not any(
        kind & Meaning.SHADOW for kind in classes.values()
    ):
        classes[Code.GROUND] |= Meaning.SHADOW  # a cloud-or-clear model's clear
    return np.array(list(classes.values()))


def _allowed(model: Model, classes: Array, meanings: Array, pair: Pair) -> Array:
    """Return which of the model's classes (classes, pixels) would be right for each pixel."""
    allowed = classes[:, None] & meanings > 0
    for meaning in meanings[~allowed.any(axis=0)][:1].tolist():
        raise CloudmaskError(
            f"{pair.name} holds {name_of(meaning)}, but the model knows only "
            f"{', '.join(model.classes.values())}."
        )
    return np.asarray(allowed)
