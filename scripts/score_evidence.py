"""Print what `--offset auto` makes of real chips: python -m scripts.score_evidence DATA WORK

Each chip is saved with no metadata, in each of the ways of `FORMS`, and is judged by the
estimator in WORK that has not seen its source (scripts.build_estimator).
"""

import argparse
import csv
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from cloudmask_core import jobs, mask_array
from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.io.gdal import gdal_settings
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene import estimate
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.finding import find_product
from cloudmask_core.sensors.missions import DEFAULT_BANDS, ROLES
from scripts.benchmarks.timing import write
from scripts.build_estimator import fold_of
from scripts.labelled import labelled_chips, print_table, read

KINDS = np.array([0, 0, 1, 1, 2, 3, 3, 3])  # of each code: nodata, cloud, shadow or clear


def _mosaic(values: Array) -> Array:
    return (values + 1000 * (values > 0) * (np.arange(values.shape[2]) >= 10)).astype("u2")


def _with_offset(values: Array) -> Array:
    return (values + 1000 * (values > 0)).astype("u2")


# How to save digital numbers with no offset, and the offset that is right for that.
FORMS: dict[str, tuple[Callable[[Array], Array], int | None]] = {
    "with no offset": (lambda v: v.astype("u2"), 0),
    "with the offset": (_with_offset, -1000),
    "four bands, with no offset": (lambda v: v[:4].astype("u2"), 0),
    "four bands, with the offset": (lambda v: _with_offset(v[:4]), -1000),
    "with the offset in all but ten columns": (_mosaic, None),
    "stretched to 65535": (lambda v: (v * 6.5535).clip(0, 65_535).astype("u2"), None),
    "in per cents": (lambda v: (v / 100).astype("f4"), None),
    "as floats, less 0.1": (lambda v: (v / 1e4 - 0.1).astype("f4"), None),
    "less 1000, and clipped at 1": (lambda v: ((v - 1000).clip(1) * (v > 0)).astype("u2"), None),
    "as reflectance times 1000": (lambda v: np.rint(v / 10).astype("u2"), None),
}
FAULTY_EVERY = 5  # the forms that no offset puts right are tried on fewer chips


def chips(data: Path) -> Iterator[tuple[str, tuple[str, ...], Array]]:
    """Yield each chip's source, its band names, and its digital numbers with no offset."""
    listed = [(chip.scene, 0) for chip in labelled_chips(data)]
    for folder in data / "unlabelled", data / "varied":
        with (folder / "index.csv").open(encoding="utf-8") as file:
            listed += [(folder / row["file"], int(row["offset"])) for row in csv.DictReader(file)]
    for scene, offset in listed:
        bands, planes = find_product(scene, SceneOptions()).bands, []
        names = tuple(band for band in ROLES if band in bands)
        for name in names:
            with rasterio.open(bands[name].path) as dataset:
                planes.append(dataset.read(bands[name].index, out_dtype="i4"))
        values = np.array(planes)
        yield scene.parent.name, names, (values + offset).clip(1) * (values > 0)


def outcome(scene: Path, right: int | None, plain: Array, names: tuple[str, ...]) -> str:
    """Return whether a file stops the job, or gives a mask within 5 % of the right one."""
    product = find_product(scene, SceneOptions())
    try:
        with suppress(OffsetUnknownError):  # then both masks may be the same
            told = examine(product, DEFAULT_BANDS, list(product.bands), None, None).radiometry
            if (told.offset_of("B02"), told.quantification) == (right, 10_000):
                return "right"
        found = read(jobs.predict(scene, scene.with_stem("mask")).output)
    except CloudmaskError:
        return "stops"
    known: dict[str, Any] = {"pixel_size": 20, "offset": 0, "scale": 10_000}
    count = len(product.bands)
    expected = mask_array(plain[:count].astype("u2"), bands=names[:count], **known)
    return "wrong" if np.mean(KINDS[found] != KINDS[expected]) > 0.05 else "right"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    counts, columns = {form: Counter[str]() for form in FORMS}, ("right", "stops", "wrong")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, gdal_settings():
        for number, (source, names, values) in enumerate(chips(given.data)):
            estimate.WEIGHTS = given.work / f"estimator{fold_of(source)}.npz"
            for form, (save, right) in FORMS.items():
                if right is not None or number % FAULTY_EVERY == 0:
                    scene = write(Path(folder, "scene.tif"), save(values), 20, names)
                    counts[form][outcome(scene, right, values, names)] += 1
    rows: list[list[object]] = [[form, *(n[c] for c in columns)] for form, n in counts.items()]
    print_table([["saved", *columns], *rows])


if __name__ == "__main__":
    main()
