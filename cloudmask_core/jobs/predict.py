"""`predict`: a scene and a model to a mask."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.engine.cover import Cover, StudyArea
from cloudmask_core.engine.masked import Finished
from cloudmask_core.engine.masker import Masker, Writer
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import Outputs, create_class_raster, create_raster
from cloudmask_core.masks import decision
from cloudmask_core.masks.codes import CLASS_COLOURS, LEGEND_TAG, Code
from cloudmask_core.options import Predict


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


@job(Predict)
def predict(options: Predict) -> PredictResult:
    """Write a scene's mask on its own grid, or on one of `resolution` metres."""
    return written(Masker.of(options.scene, options), options)


def written(masker: Masker | Finished, options: Predict) -> PredictResult:
    """Write a mask, and count its classes."""
    grid, classes, tags = masker.grid, masker.classes, masker.tags
    area = StudyArea(options.study_area, grid, classes) if options.study_area else None
    cover = area.whole if area else Cover(classes)
    legend = {code: (name, CLASS_COLOURS[code]) for code, name in classes.items()}
    inputs = *masker.files, options.study_area
    with Outputs(inputs) as outputs, ExitStack() as files:
        path = outputs.add_raster(options.output)
        extra = [
            outputs.add_raster(p) if p else None
            for p in (options.probabilities, options.uncertainty)
        ]
        own = {**tags, LEGEND_TAG: "cloudmask"}
        mask = files.enter_context(create_class_raster(path, grid, legend, Code.NODATA, own))
        write = _probability_writer(files, extra, grid, classes, tags)
        for part, codes in files.enter_context(closing(masker.strips(write))):
            mask.write(codes, 1, window=part)
            if area:
                area.add(codes, grid.crop(part))
            else:
                cover.add(codes)
        if area and not sum(cover.counts.values()):
            raise CloudmaskError(f"The study area {area.name} covers no pixel of the mask.")
    return PredictResult(
        outputs.final(path),
        outputs.final_if(extra[0]),
        outputs.final_if(extra[1]),
        dict(classes),
        cover.percentages,
        cover.percent(Code.LOW_CLOUD, Code.HIGH_CLOUD),
        cover.percent(Code.SHADOW),
        cover.nodata_percent,
        [polygon.percentages for polygon in area.each] if area else [],
    )


def _probability_writer(
    files: ExitStack,
    paths: Sequence[Path | None],
    grid: Grid,
    classes: Mapping[int, str],
    tags: Mapping[str, str],
) -> Writer | None:
    """Open the rasters of probabilities and of uncertainty, where they have a path."""
    first, second = (
        files.enter_context(create_raster(path, grid, names, "float32", np.nan, tags))
        if path
        else None
        for path, names in zip(paths, (list(classes.values()), ["uncertainty"]), strict=True)
    )

    def write(probabilities: Array, window: Window) -> None:
        if first:
            first.write(probabilities, window=window)
        if second:
            second.write(decision.uncertainty(probabilities, list(classes)), 1, window=window)

    return write if any(paths) else None
