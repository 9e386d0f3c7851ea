"""Score series and composites beside Sen2Cor's SCL: python -m scripts.score_seasons DATA WORK

Each site is masked by the fold in WORK that never saw it (scripts.build_starter). Which dates are
clear is model-labelled: SCL calls them so, and their blue is about the lowest of their season.
"""

import argparse
import csv
import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely

from cloudmask_core import jobs
from cloudmask_core.arrays import Array
from cloudmask_core.io.vectors import write_layer
from cloudmask_core.models.starter import starter_for
from cloudmask_core.sensors.identity import date_in
from scripts.labelled import print_table
from scripts.starter.folds import fold_of

FARMS = ("unlabelled/worldcereal/*424A*", "unlabelled/worldcereal/*C91C*")
SUMMERS = (
    (FARMS[0], 2018),
    (FARMS[1], 2019),
    ("varied/mscomposer/*.tif", 2018),
)
SIDE = 8  # pixels of the squares that stand for fields
DIP, LEAST_CLEAR = 0.1, 80  # in NDVI, below the dates on both sides; per cent
SCL_CLEAR = (2, 4, 5, 6, 7)


class Site:
    """A stack of dates, whose bands are B02, B03, B04 and B08 first, and SCL last."""

    def __init__(self, data: Path, pattern: str, work: Path) -> None:
        self.files, values = np.array(sorted(data.glob(pattern))), []
        for file in self.files:
            with rasterio.open(file) as dataset:
                values.append(dataset.read([1, 2, 3, 4, dataset.count], out_dtype="f4"))
                self.crs, self.transform, names = (
                    dataset.crs,
                    dataset.transform,
                    dataset.descriptions,
                )
        self.values, self.dates = np.array(values), [date_in(file.name) for file in self.files]
        self.days = np.array([date.toordinal() for date in self.dates if date])
        self.scl_clear = np.isin(self.values[:, -1], SCL_CLEAR)
        self.options: dict[str, Any] = {"offset": 0}
        self.options["model"] = work / str(fold_of(pattern)) / starter_for(names).name
        blue = np.median(self.values[:, 0], axis=(1, 2))
        whole = self.scl_clear.mean(axis=(1, 2)) > 0.99
        near = (np.argsort(abs(self.days[whole] - day))[:6] for day in self.days)
        self.clear = whole & (blue < [np.percentile(blue[whole][n], 30) + 150 for n in near])


def _by_field(planes: Array) -> Array:
    """Return the means (fields, dates) of planes (dates, rows, columns)."""
    count, rows, columns = planes.shape
    squares = planes.reshape(count, rows // SIDE, SIDE, columns // SIDE, SIDE)
    return np.asarray(squares.mean(axis=(2, 4)).reshape(count, -1).T)


def _curves(site: Site, folder: Path) -> dict[str, Array]:
    red, nir = site.values[:, 2].clip(1), site.values[:, 3].clip(1)
    share = _by_field(site.scl_clear)
    ndvi = _by_field((nir - red) / (nir + red) * site.scl_clear) / share.clip(1e-9)
    found = {"SCL": np.where(100 * share >= LEAST_CLEAR, ndvi, np.nan)}
    corners = np.array(list(np.ndindex(*(n // SIDE for n in red.shape[1:])))).T[::-1] * SIDE
    boxes = shapely.box(*site.transform * tuple(corners), *site.transform * tuple(corners + SIDE))
    zones = folder / "fields.gpkg"
    write_layer(zones, shapely.to_wkb(boxes), {}, site.crs, geometry_type="Polygon")
    for name, check in ("The model alone", False), ("With the check across dates", True):
        settings = {"zones": zones, "across_dates": check, **site.options}
        table = jobs.series(site.files.tolist(), folder / "series.csv", **settings).output
        with Path(table).open(encoding="utf-8-sig") as file:
            values = [float(row["ndvi"] or "nan") for row in csv.DictReader(file)]
        found[name] = np.reshape(values, ndvi.shape)
    return found


def _dips(curves: Array) -> int:
    kept = (curve[~np.isnan(curve)] for curve in curves)
    return sum(int(np.sum(v[1:-1] < np.minimum(v[:-2], v[2:]) - DIP)) for v in kept)


def series_table(data: Path, work: Path, folder: Path) -> None:
    """Count the dips, and the values of clear dates that are kept."""
    totals: dict[str, Array] = {}
    for site in (Site(data, pattern, work) for pattern in FARMS):
        for name, curves in _curves(site, folder).items():
            clear = curves[:, site.clear]
            counts = np.array([_dips(curves), np.sum(~np.isnan(clear)), clear.size])
            totals[name] = totals.get(name, 0) + counts
    rows = ([name, dips, 100 * kept / of] for name, (dips, kept, of) in totals.items())
    print_table([["Masked by", "Dips", "Clear values kept (%)"], *rows])


def composite_table(data: Path, work: Path, folder: Path) -> None:
    """Compare the median of a summer's cloudy dates with that of its clear ones."""
    rows: list[list[object]] = []
    for pattern, year in SUMMERS:
        site = Site(data, pattern, work)
        summer = np.array([bool(d and d.year == year and 5 <= d.month <= 9) for d in site.dates])
        cloudy = summer & (site.scl_clear.mean(axis=(1, 2)) < 0.9)
        truth = np.median(site.values[summer & site.clear, 0], axis=0)
        with warnings.catch_warnings(action="ignore"):
            theirs = np.nanmedian(
                np.where(site.scl_clear, site.values[:, 0], np.nan)[cloudy], axis=0
            )
        made = jobs.composite(site.files[cloudy].tolist(), folder / "median.tif", **site.options)
        with rasterio.open(made.output) as dataset:
            ours = (
                dataset.read(made.bands.index("B02") + 1, masked=True).astype("f4").filled(np.nan)
            )
        row = [f"{site.files[0].parent.name}, {year}", int(cloudy.sum())]
        for blue in theirs, ours:
            row += [round(np.nanmean(abs(blue - truth))), 100 * float(np.mean(~np.isnan(blue)))]
        rows.append(row)
    print_table(
        [["Summer", "Dates", "SCL: error", "filled (%)", "Ours: error", "filled (%)"], *rows]
    )


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        series_table(given.data, given.work, Path(folder))
        composite_table(given.data, given.work, Path(folder))


if __name__ == "__main__":
    main()
