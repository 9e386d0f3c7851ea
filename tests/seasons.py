"""Made-up farmland on many dates, written without the code under test."""

import csv
import datetime

import numpy as np
from rasters import SIX_BANDS, write

SIDE = 96
CROP = (330, 620, 380, 3900, 1900, 950)
CLOUD = (6800, 6600, 6500, 6900, 5200, 3900)


def ground(seed=0):
    """Fields of eight pixels with a little texture, which the bundled model calls ground."""
    rng = np.random.default_rng(seed)
    fields = rng.uniform(0.8, 1.2, (6, SIDE // 8, SIDE // 8)) * 0.3 + 0.7 * rng.uniform(
        0.7, 1.3, (SIDE // 8,) * 2
    )
    texture = rng.normal(1, 0.03, (SIDE, SIDE))
    return np.reshape(CROP, (6, 1, 1)) * fields.repeat(8, 1).repeat(8, 2) * texture


def clouded(values, column=24, row=24, radius=14):
    y, x = np.indices(values.shape[1:])
    opacity = (1.5 - np.hypot(x - column, y - row) / radius).clip(0, 1) ** 2
    return values * (1 - opacity) + np.reshape(CLOUD, (6, 1, 1)) * opacity


def day(number):
    return datetime.date(2021, 5, 20) + datetime.timedelta(5 * number)


def write_dates(folder, scenes, name="farm", **options):
    return [
        write(folder / f"{name}_{day(n):%Y%m%d}.tif", np.rint(v).astype("u2"), SIX_BANDS, **options)
        for n, v in enumerate(scenes)
    ]


def rows_of(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
