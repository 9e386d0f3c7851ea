"""What the bundled model says of a study's samples: the mark that a new model has to beat."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.engine.masker import Masker, open_with_model
from cloudmask_core.engine.sources import SceneSource
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.regrid import regridded
from cloudmask_core.io.stream import no_progress
from cloudmask_core.models.model import Model
from cloudmask_core.models.reference import nearest_classes
from cloudmask_core.options import AreaOptions, SceneOptions
from cloudmask_core.quiet import quietly
from cloudmask_core.reports.training import Beside
from cloudmask_core.sensors.missions import BLUE, GREEN, RED, SCL
from cloudmask_core.training.samples import gather
from cloudmask_core.training.study import Study, Table

log = logging.getLogger(__name__)

PICTURES, SIDE = 3, 384  # scenes; pixels of the model's


def _bundled(study: Study, number: int) -> Masker:
    """Open a scene as `predict` would, with the offset that training took."""
    offset = study.sources[number].tags.get("CLOUDMASK_OFFSET", "")
    options = AreaOptions(**study.options.values_for(SceneOptions)).but(progress=None)
    known = offset in SceneOptions.declared["offset"].choices  # type: ignore[operator]
    options = options.but(offset=offset) if known else options
    return Masker(*open_with_model(study.scenes[number], None, options), options)


def bundled_predictions(study: Study) -> Array | None:
    """Return the class of each sample under the bundled model; None if it cannot mask a scene.

    A class that the labels lack counts as the one that is akin to it.
    """
    predicted, places = np.zeros(len(study.samples), int), nearest_classes(study.kinds)
    for number in np.unique(study.samples.scenes).tolist():
        here = study.samples.scenes == number
        try:
            with quietly():
                masker = _bundled(study, number)
        except CloudmaskError as error:
            log.info("The bundled model is left out of the comparison. %s", error)
            return None
        model, source = masker.model, masker.source
        if set(model.plane_names) <= set(study.shallow.recipe.names) and _as_trained(study, masker):
            probabilities = study.shallow.predict(model, here)
        else:
            own = study.samples[here]
            to = study.sources[number].work.pixels_in(source.work)
            columns, rows = np.floor(to @ (own.columns + 0.5, own.rows + 0.5)).astype(int)
            rows, columns = (
                rows.clip(0, source.work.height - 1),
                columns.clip(0, source.work.width - 1),
            )
            own = replace(own, scenes=0 * rows, rows=rows, columns=columns)
            planes, _ = gather([source], model.recipe, own, no_progress)
            probabilities = Table(model.recipe, planes).predict(model, np.ones(len(own), bool))
        members = places[list(model.classes)] == np.arange(len(study.kinds))[:, None]
        predicted[here] = (members @ np.nan_to_num(probabilities)).argmax(axis=0)
    return predicted


def _as_trained(study: Study, masker: Masker) -> bool:
    """Whether the study's own planes are those that the bundled model would make."""
    ours, theirs, source = study.shallow.recipe, masker.model.recipe, masker.source
    inputs = *source.bands, *[SCL] * ("CLOUDMASK_CIRRUS" in source.tags)
    plain = replace(theirs, bands=inputs)
    return ours.pixel_size == theirs.pixel_size and ours.serves(plain)


def pictures(study: Study, model: Model) -> Iterator[Beside]:
    """Yield the middle of the labels of the first scenes, with both models' masks of it."""
    for number in np.unique(study.samples.scenes).tolist()[:PICTURES]:
        source, own = study.sources[number], study.samples[study.samples.scenes == number]
        if not isinstance(source, SceneSource):
            continue
        middle = np.argmin(
            np.hypot(own.rows - np.median(own.rows), own.columns - np.median(own.columns))
        )
        left, top = (
            int(np.clip(place[middle] - SIDE // 2, 0, max(size - SIDE, 0)))
            for place, size in ((own.columns, source.work.width), (own.rows, source.work.height))
        )
        part = source.work.crop(Window(left, top, SIDE, SIDE).intersection(source.work.whole))
        try:
            with quietly():
                bundled = _bundled(study, number)
                new = Masker(bundled.model_path, model, source.under(model.recipe), AreaOptions())
        except CloudmaskError:
            continue
        window = new.whole.cover(part.bounds)
        grid, scene = new.whole.crop(window), bundled.source.scene  # type: ignore[attr-defined]
        colours = scene.read([b if b in scene.bands else GREEN for b in (RED, GREEN, BLUE)], grid)
        masks = map(partial(_mask, grid), (new, bundled))
        yield Beside(source.name, colours, *masks)


def _mask(grid: Grid, masker: Masker) -> Array:
    masker = masker.within(masker.whole.cover(grid.bounds), no_progress)
    return regridded(np.concatenate([codes for _, codes in masker.strips()]), masker.grid, grid)
