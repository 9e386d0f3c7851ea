"""`sky classify`: photos and a model to a table and a layer of cloud types."""

import logging
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from cloudmask_core.calling import job
from cloudmask_core.io.files import existing
from cloudmask_core.io.output import PAGES, Outputs
from cloudmask_core.io.tables import class_key
from cloudmask_core.masks.scores import Scores
from cloudmask_core.options import SkyClassify
from cloudmask_core.sky import report as pages
from cloudmask_core.sky.model import BUNDLED, SkyModel, load_sky_model
from cloudmask_core.sky.photo_lists import PhotoList, read_photo_list
from cloudmask_core.sky.photos import Photo
from cloudmask_core.sky.predictions import MOST_SHOWN, Predictions
from cloudmask_core.sky.reading import each_photo, none_readable
from cloudmask_core.sky.table import Row, write_photo_layer, write_photo_table
from cloudmask_core.sky.uncertainty import UNKNOWN

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkyClassifyResult:
    """`photos` counts those given each class. `skipped` gives causes by file.

    `scores` are of the photos that came labelled with one of the model's classes, if any did.
    """

    output: str
    layer: str | None
    report: str | None
    photos: dict[str, int]
    skipped: dict[str, str]
    scores: Scores | None


@job(SkyClassify)
def sky_classify(options: SkyClassify) -> SkyClassifyResult:
    """Write a CSV of the photos in a folder and below it, or of those that a table lists.

    Night, blank frames and pictures of other things than the sky are "unknown".
    """
    loaded = load_sky_model(model := existing(options.model) if options.model else BUNDLED)
    photos = read_photo_list(options.photos, options.path_field, options.field)
    crop = loaded.circle if options.circle is None else options.circle
    skipped: dict[str, str] = {}
    with Outputs([model, photos.source, *photos.classes]) as outputs:
        table = outputs.add(options.output, (".csv",))
        points = outputs.add(options.layer, (".gpkg",)) if options.layer else None
        page = outputs.add(options.report, PAGES) if options.report else None
        with loaded.descriptor.running() as describe:

            def work(photo: Photo) -> tuple[str, float, str | None, float | None, float | None]:
                east, north = photo.place or (None, None)
                return *loaded.name(photo.pixels, describe), photo.time, east, north

            circles = dict.fromkeys(photos.classes, crop)
            found = each_photo(circles, work, skipped, options.progress)
            rows = [Row(str(path), *predicted) for path, predicted in found]
        if not rows:
            raise none_readable(photos.source, skipped)
        write_photo_table(table, rows)
        counts = dict.fromkeys(loaded.classes, 0) | Counter(row.name for row in rows)
        if points:
            write_photo_layer(points, rows, list(counts))
        predictions = _judged(loaded, photos, rows)
        if page:
            named = (row for row in rows if row.name != UNKNOWN)
            unsure = sorted(named, key=lambda row: row.confidence)[:MOST_SHOWN]
            shown = [pages.Shown(Path(r.file), crop, r.name, r.confidence, None) for r in unsure]
            mistakes = predictions.mistakes(lambda _: crop)
            pages.write_classification(page, counts, predictions.scores, mistakes, shown, skipped)
    files = outputs.final(table), outputs.final_if(points), outputs.final_if(page)
    return SkyClassifyResult(*files, counts, skipped, predictions.scores)


def _judged(model: SkyModel, photos: PhotoList, rows: list[Row]) -> Predictions:
    numbers = {class_key(name): number for number, name in enumerate(model.classes)}
    paths = [Path(row.file) for row in rows]
    labels = np.array([numbers.get(class_key(photos.classes[path]), -1) for path in paths])
    if (labels >= 0).any() and (
        strange := {photos.classes[paths[n]] for n in np.flatnonzero(labels < 0)} - {""}
    ):
        log.warning("Not scored, as the model has no such class: %s.", ", ".join(sorted(strange)))
    known = labels >= 0
    names = list(dict.fromkeys([*model.classes, *(row.name for row in compress(rows, known))]))
    predicted = np.array([names.index(row.name) if row.name in names else -1 for row in rows])
    predictions = Predictions(names, paths, labels)
    predictions.add(known, predicted[known], np.array([row.confidence for row in rows])[known])
    return predictions
