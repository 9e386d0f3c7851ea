"""`predict`: a scene and a model to a mask."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window

from cloudmask_core import choices
from cloudmask_core.arrays import Array
from cloudmask_core.choices import CLASS_COLOURS, HIGH_CLOUD, LEGEND_TAG, LOW_CLOUD, NODATA, SHADOW
from cloudmask_core.classify.model import Model, load_model
from cloudmask_core.classify.starter import load_starter, starter_for
from cloudmask_core.errors import CloudmaskError, check_range
from cloudmask_core.jobs.cover import Cover, StudyArea
from cloudmask_core.jobs.masking import Masking, visible_classes
from cloudmask_core.jobs.recipes import check_resolution
from cloudmask_core.jobs.sources import Source, find_input, open_source
from cloudmask_core.masks import decision
from cloudmask_core.masks.cleanup import Cleanup
from cloudmask_core.raster.files import PathName, existing
from cloudmask_core.raster.gdal import gdal_settings
from cloudmask_core.raster.grid import Grid, tiles
from cloudmask_core.raster.output import (
    TILE,
    Outputs,
    create_class_raster,
    create_raster,
    strip_height,
)
from cloudmask_core.raster.stream import Progress, Strips, no_progress, thread_count
from cloudmask_core.scene.finding import SceneName
from cloudmask_core.scene.scene import SceneOptions

log = logging.getLogger(__name__)

Writer = Callable[[Array, Window], None] | None  # given probabilities and their place


@dataclass(frozen=True)
class PredictResult:
    """Percentages are of the valid pixels, inside the study area if one was given.

    One is None if the model lacks the class. `polygons` has the class percentages of each feature
    of the study area, in the layer's order; they are None for one with no valid pixel.
    """

    output: str
    probabilities: str | None
    uncertainty: str | None
    classes: dict[int, str]
    percentages: dict[str, float | None]
    cloud_percent: float | None
    shadow_percent: float | None
    nodata_percent: float
    polygons: list[dict[str, float | None]] = field(default_factory=list)


def predict(
    scene: SceneName,
    output: PathName,
    *,
    model: PathName | None = None,
    resolution: float | None = None,
    probabilities: PathName | None = None,
    uncertainty: PathName | None = None,
    sensitivity: float = choices.SENSITIVITY,
    buffer: float = 0,
    min_area: float = 0,
    extent: str | Sequence[float] | None = None,
    study_area: PathName | None = None,
    bands: str | Sequence[str] | None = None,
    offset: str | int = "auto",
    scale: float | None = None,
    level: str = "auto",
    pixel_size: float | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> PredictResult:
    """Write a scene's mask on its own grid, or on one of `resolution` metres.

    With no `model`, a bundled one is chosen by the scene's bands. `uncertainty` gets a raster that
    is 0 where one class is certain, and 1 where the best two tie.
    `sensitivity` runs from 1 to 99, and more of it finds more cloud. Patches under `min_area`
    square metres are removed, and then cloud and shadow grow by `buffer` metres. `extent` is
    xmin, xmax, ymin, ymax in the scene's CRS, or QGIS's text for it, which may end in `[EPSG:n]`.
    """
    options, threads = SceneOptions(bands, offset, level, pixel_size, scale), thread_count(threads)
    check_options(resolution, sensitivity)
    with gdal_settings(threads):
        model_path, loaded, source = open_with_model(scene, model, options)
        grid = source.grid.at(resolution) if resolution else source.grid
        grid.check_size(f"The mask at {grid.pixel_size:g} m")
        cleanup = Cleanup(grid.pixel_metres, buffer, min_area)
        window = _extent_window(grid, extent)
        wider = grid.cover(grid.crop(window).bounds, margin=cleanup.halo) or window
        target, classes = grid.crop(window), visible_classes(loaded, source)
        area = StudyArea(study_area, target, classes) if study_area else None
        cover = area.whole if area else Cover(classes)
        tags = {**source.tags, "CLOUDMASK_MODEL": model_path.name}

        with Outputs([*source.files, model_path, study_area]) as outputs, ExitStack() as files:
            mask_path = outputs.add_raster(output)
            shares_path = outputs.add_raster(probabilities) if probabilities else None
            doubt_path = outputs.add_raster(uncertainty) if uncertainty else None
            legend = {code: (name, CLASS_COLOURS[code]) for code, name in classes.items()}
            mask_file = files.enter_context(
                create_class_raster(
                    mask_path, target, legend, NODATA, tags | {LEGEND_TAG: "cloudmask"}
                )
            )
            write_shares = _share_writer(files, (shares_path, doubt_path), target, classes, tags)
            masking = files.enter_context(
                Masking(source, loaded, classes, grid, wider, sensitivity, threads, progress)
            )
            for part, mask in _cleaned(masking, cleanup, window, wider, write_shares):
                mask_file.write(mask, 1, window=part)
                if area:
                    area.add(mask, target.crop(part))
                else:
                    cover.add(mask)
            if area and not sum(cover.counts.values()):
                raise CloudmaskError(f"The study area {area.name} covers no pixel of the mask.")
    return PredictResult(
        outputs.final(mask_path),
        outputs.final_if(shares_path),
        outputs.final_if(doubt_path),
        dict(classes),
        cover.percentages,
        cover.percent(LOW_CLOUD, HIGH_CLOUD),
        cover.percent(SHADOW),
        cover.nodata_percent,
        [polygon.percentages for polygon in area.each] if area else [],
    )


def check_options(resolution: float | None, sensitivity: float) -> None:
    """Refuse what would be wrong for any scene."""
    check_resolution(resolution)
    check_range("--sensitivity", sensitivity, 1, 99)


def _share_writer(
    files: ExitStack,
    paths: tuple[Path | None, Path | None],
    grid: Grid,
    classes: Mapping[int, str],
    tags: Mapping[str, str],
) -> Writer:
    """Open the rasters of probabilities and of uncertainty, where they have a path."""
    shares, doubt = (
        files.enter_context(create_raster(path, grid, names, "float32", np.nan, tags))
        if path
        else None
        for path, names in zip(paths, (list(classes.values()), ["uncertainty"]), strict=True)
    )

    def write(probabilities: Array, window: Window) -> None:
        if shares:
            shares.write(probabilities, window=window)
        if doubt:
            doubt.write(decision.uncertainty(probabilities, list(classes)), 1, window=window)

    return write if any(paths) else None


def open_with_model(
    scene: SceneName,
    given: PathName | None,
    options: SceneOptions,
    prepare: Callable[[Model], Model] = lambda model: model,
) -> tuple[Path, Model, Source]:
    """Open a scene for the user's model, or else for the bundled one that suits its bands."""
    found = find_input(scene, options)
    path = starter_for(found.bands) if given is None else existing(given)
    model = prepare(load_starter(path) if given is None else load_model(path))
    source = open_source(found, model.recipe, model.plane_names, options)
    if given is None:
        if (better := starter_for(source.bands)) != path:  # as a band has turned out to be empty
            path, model = better, prepare(load_starter(better))
            source = source.under(model.recipe)
        log.info("Using the bundled model %s.", path.stem)
    _check_level(model, source)
    return path, model, source


def _check_level(model: Model, source: Source) -> None:
    """Refuse a scene of a processing level that the model has never seen."""
    if model.levels and source.level and source.level not in model.levels:
        raise CloudmaskError(
            f"{source.name} is {source.level.upper()}, but the model was trained on "
            f"{model.levels[0].upper()} only: use another model, "
            f"or insist with --level {model.levels[0]}."
        )


def _extent_window(grid: Grid, extent: str | Sequence[float] | None) -> Window:
    if extent is None:
        return grid.whole
    text = extent if isinstance(extent, str) else ",".join(map(str, extent))
    numbers, _, crs = text.partition("[")
    try:
        west, east, south, north = map(float, re.split(r"[\s,;]+", numbers.strip()))
        given = CRS.from_user_input(crs.strip().removesuffix("]")) if crs.strip(" ]") else None
        if not (west < east and south < north):
            raise ValueError(text)
    except ValueError as error:
        raise CloudmaskError(
            "--extent takes xmin,xmax,ymin,ymax and perhaps a CRS such as [EPSG:4326], "
            f"not '{text}'."
        ) from error
    if given and not grid.crs:
        raise CloudmaskError("The extent has a CRS, but the scene has none.")
    if (window := grid.cover((west, south, east, north), given)) is None:
        raise CloudmaskError(f"The extent {text} lies outside the scene.")
    return window


def _cleaned(
    masking: Masking, cleanup: Cleanup, window: Window, wider: Window, write: Writer
) -> Iterator[tuple[Window, Array]]:
    """Yield the strips of `window`, cleaned up within `wider`; write probabilities on the way."""
    (top, bottom), (first, last) = window.toranges()[0], wider.toranges()[0]
    left = window.col_off - wider.col_off
    columns = slice(left, left + window.width)

    def make(start: int, stop: int) -> Array:
        mask = masking.mask(start, stop)
        start, stop = max(start, top), min(stop, bottom)
        if write and start < stop:
            part = Window(0, start - top, window.width, stop - start)
            write(masking.probabilities(start, stop)[..., columns], part)
        return mask

    strips = Strips(make, first, last, TILE)
    step = strip_height(cleanup.halo)
    for part in tiles(Window(0, 0, window.width, window.height), step, window.width):
        start = top + part.row_off
        above = min(cleanup.halo, start - first)
        mask = cleanup(strips.rows(start - above, min(start + part.height + cleanup.halo, last)))
        yield part, mask[above : above + part.height, columns]
