"""Print what `--offset auto` makes of real chips: python -m scripts.score_evidence DATA

Each chip is saved with no metadata, in each of the ways of docs/inputs.md.
"""

import argparse
import csv
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import rasterio

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.gdal import gdal_settings
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.finding import find_product
from cloudmask_core.sensors.missions import DEFAULT_BANDS, ROLES
from scripts.benchmarks.timing import write
from scripts.labelled import labelled_chips, print_table


def _mosaic(values: Array) -> Array:
    return (values + 1000 * (values > 0) * (np.arange(values.shape[2]) >= 10)).astype("u2")


# How to save digital numbers with no offset, and the offset and scale that are right for that.
FORMS: dict[str, tuple[Callable[[Array], Array], tuple[float, float] | None]] = {
    "with no offset": (lambda v: v.astype("u2"), (0, 10_000)),
    "as floats": (lambda v: (v / 1e4).astype("f4"), (0, 1)),
    "with the offset": (lambda v: (v + 1000 * (v > 0)).astype("u2"), (-1000, 10_000)),
    "with the offset in all but ten columns": (_mosaic, None),
    "stretched to 65535": (lambda v: (v * 6.5535).clip(0, 65_535).astype("u2"), None),
    "in per cents": (lambda v: (v / 100).astype("f4"), None),
    "as floats, less 0.1": (lambda v: (v / 1e4 - 0.1).astype("f4"), None),
    "less 1000, and clipped at 1": (lambda v: ((v - 1000).clip(1) * (v > 0)).astype("u2"), None),
    "as reflectance times 1000": (lambda v: np.rint(v / 10).astype("u2"), None),
}


def chips(data: Path) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Yield each chip's band names, and its digital numbers with no offset."""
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
        yield names, (values + offset).clip(1) * (values > 0)


def outcome(scene: Path, right: tuple[float, float] | None) -> str:
    """Return whether a file is read rightly or wrongly, or stops the job."""
    product = find_product(scene, SceneOptions())
    try:
        told = examine(product, DEFAULT_BANDS, list(product.bands), None, None).radiometry
    except CloudmaskError:
        return "stops"
    return "right" if (told.offset_of("B02"), told.quantification) == right else "wrong"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    counts, columns = {form: Counter[str]() for form in FORMS}, ("right", "stops", "wrong")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, gdal_settings():
        for names, values in chips(parser.parse_args().data):
            for form, (save, right) in FORMS.items():
                scene = write(Path(folder, "scene.tif"), save(values), 20, names)
                counts[form][outcome(scene, right)] += 1
    rows: list[list[object]] = [[form, *(n[c] for c in columns)] for form, n in counts.items()]
    print_table([["saved", *columns], *rows])


if __name__ == "__main__":
    main()
