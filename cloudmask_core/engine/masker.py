"""A scene and a model to the strips of a finished mask. Every way of masking comes through here."""

import copy
import logging
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rasterio.crs import CRS
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import Options, spell
from cloudmask_core.engine.across import Overview
from cloudmask_core.engine.classifying import Classifying, is_preview, visible_classes
from cloudmask_core.engine.sources import SceneSource, Source
from cloudmask_core.engine.stacks import Stack, find_input, open_source
from cloudmask_core.engine.unknown_offset import whichever_offset
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import LAYER_MARK, PathName, existing
from cloudmask_core.io.grid import Bounds, Grid, tiles
from cloudmask_core.io.output import TILE, strip_height
from cloudmask_core.io.stream import Progress, Strips
from cloudmask_core.masks.cleanup import Cleanup
from cloudmask_core.models.model import NETWORK, Model, load_model
from cloudmask_core.models.starter import THREE_BANDS, load_starter, starter_for
from cloudmask_core.options import AreaOptions, SceneOptions
from cloudmask_core.scene.finding import SceneName

log = logging.getLogger(__name__)

MODEL_TAG = "CLOUDMASK_MODEL"
PREVIEW_PARTS = 3  # the network passes over a cloud of one pixel, so a preview is enlarged

Writer = Callable[[Array, Window], None]  # given probabilities and their place


class Masker:
    """The mask lies on `grid`, a `window` of the scene's `whole`. It has the codes of `classes`."""

    def __init__(self, path: Path, model: Model, source: Source, options: AreaOptions) -> None:
        self.model_path, self.model, self.source, self._options = path, model, source, options
        if options.quick and isinstance(source, SceneSource):
            source.hurry()
        self.whole, self.window = output_window(self.source.grid, options)
        self.grid = self.whole.crop(self.window)
        self._cleanup = Cleanup(self.grid.pixel_metres, options.buffer, options.min_area)
        self.classes = visible_classes(self.model, self.source)
        self.tags = {**self.source.tags, MODEL_TAG: self.model_path.name}
        self.bands = self.model.recipe.bands
        self.files = [*self.source.files, self.model_path]

    @classmethod
    def of(cls, scene: SceneName, options: AreaOptions, also: Sequence[str] = ()) -> Masker:
        """Open a scene. `also` are bands that the caller will read, and so needs the offset of."""
        opener = partial(open_with_model, scene, options.model, options, also=also)
        return cls(*whichever_offset(opener), options)

    def within(
        self, window: Window, progress: Progress, overview: Overview | None = None
    ) -> Masker:
        """Return the masker of another window, which fills any overview as it goes."""
        other = copy.copy(self)
        other._options, other.source = self._options.but(progress=progress), copy.copy(self.source)
        other.window, other.grid = window, self.whole.crop(window)
        if overview:
            other.source.watch = lambda block, bands, made: overview.add(block, bands, made[-1])
        return other

    def strips(self, write: Writer | None = None) -> Generator[tuple[Window, Array]]:
        """Yield the codes from top to bottom, and give `write` the probabilities on the way."""
        options, cleanup, window = self._options, self._cleanup, self.window
        wider = self.whole.cover(self.grid.bounds, margin=cleanup.halo) or window
        (top, bottom), (first, last) = window.toranges()[0], wider.toranges()[0]
        left = window.col_off - wider.col_off
        columns = slice(left, left + window.width)

        def make(start: int, stop: int) -> Array:
            mask = rows.mask(start, stop)
            start, stop = max(start, top), min(stop, bottom)
            if write and start < stop:
                part = Window(0, start - top, window.width, stop - start)
                write(rows.probabilities(start, stop)[..., columns], part)
            return mask

        model = self.source, self.model, self.classes
        with Classifying(*model, self.whole, wider, options) as rows:
            strips = Strips(make, first, last, TILE)
            for part in tiles(self.grid.whole, strip_height(cleanup.halo), window.width):
                start = top + part.row_off
                above, stop = min(cleanup.halo, start - first), start + part.height
                mask = cleanup(strips.rows(start - above, min(stop + cleanup.halo, last)))
                yield part, mask[above : above + part.height, columns]


def settled[O: Options](given: Options, kind: type[O]) -> O:
    """Return the options for each scene of many, with paths that hold on any worker."""
    options = given.values_for(kind) | {"progress": None}
    if options["model"] is not None:
        load_model(existing(options["model"]))
    for name in filter(options.get, ("model", "study_area")):
        file, mark, layer = str(options[name]).partition(LAYER_MARK)
        options[name] = f"{existing(file)}{mark}{layer}"
    return kind(**options)


def open_with_model(
    scene: SceneName,
    given: PathName | None,
    options: SceneOptions,
    prepare: Callable[[Model], Model] = lambda model: model,
    also: Sequence[str] = (),
) -> tuple[Path, Model, Source]:
    """Open a scene for the user's model, or else for the bundled one that suits its bands."""
    found = find_input(scene, options)
    path = starter_for(found.bands) if given is None else existing(given)
    model = load_starter(path) if given is None else load_model(path)
    if given is None and isinstance(found, Stack) and found.recipe.network:
        # Its logits serve, whichever bundled network and bands they came from.
        own = replace(found.recipe.with_groups("N"), pixel_size=model.recipe.pixel_size)
        model = replace(model, recipe=own) if own.names == model.recipe.names else model
    model = prepare(model)
    source = open_source(found, model.recipe, model.plane_names, options, also)
    if given is None:
        if (better := starter_for(source.bands)) != path:  # as a band has turned out to be empty
            path, model = better, prepare(load_starter(better))
            source = source.under(model.recipe)
        log.info("Using the bundled model %s.", path.stem)
        if path.name == THREE_BANDS:
            log.warning("%s has no blue band, so thin cloud is harder to find.", source.name)
    if (
        model.classifier == NETWORK
        and isinstance(source, SceneSource)
        and is_preview(model, source)
    ):
        source.work = source.grid.split(PREVIEW_PARTS)
    check_level(model, source)
    return path, model, source


def check_level(model: Model, source: Source) -> None:
    """Refuse a scene of another processing level than a model was trained on."""
    if model.levels and source.level and source.level not in model.levels:
        raise CloudmaskError(
            f"{source.name} is {source.level.upper()}, but the model was trained on "
            f"{model.levels[0].upper()} only: use another model, "
            f"or insist with {spell('level', model.levels[0])}."
        )


def output_window(scene: Grid, options: AreaOptions) -> tuple[Grid, Window]:
    """Return the grid of a whole scene's mask, and the part of it that is asked for."""
    grid = scene.at(options.resolution) if options.resolution else scene
    grid.check_size(f"The mask at {grid.pixel_size:g} m")
    return grid, grid.whole if options.extent is None else _extent_window(grid, options.extent)


def parse_extent(extent: str | Sequence[float]) -> tuple[Bounds, CRS | None]:
    """Read a user's xmin,xmax,ymin,ymax, which may end in a CRS."""
    text = extent if isinstance(extent, str) else ",".join(map(str, extent))
    numbers, _, crs = text.partition("[")
    try:
        west, east, south, north = map(float, re.split(r"[\s,;]+", numbers.strip()))
        given = CRS.from_user_input(crs.strip().removesuffix("]")) if crs.strip(" ]") else None
        if not (west < east and south < north):
            raise ValueError(text)
    except ValueError as error:
        raise CloudmaskError(
            f"{spell('extent')} takes xmin,xmax,ymin,ymax and perhaps a CRS such as [EPSG:4326], "
            f"not '{text}'."
        ) from error
    return (west, south, east, north), given


def _extent_window(grid: Grid, extent: str | Sequence[float]) -> Window:
    bounds, given = parse_extent(extent)
    if given and not grid.crs:
        raise CloudmaskError("The extent has a CRS, but the scene has none.")
    if (window := grid.cover(bounds, given)) is None:
        raise CloudmaskError(f"The extent {extent} lies outside the scene.")
    return window
