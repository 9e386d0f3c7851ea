"""Real files, where they are at hand. These are checks of reading, not scores."""

import csv
from contextlib import suppress

import numpy as np
import pytest
from rasters import about, read

from cloudmask_core import jobs
from cloudmask_core.errors import OffsetUnknownError
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.finding import find_product
from cloudmask_core.sensors.missions import DEFAULT_BANDS


def product(data, pattern):
    return next(data.glob(f"products/{pattern}"))


@pytest.mark.parametrize(
    ("pattern", "level", "offset"),
    [
        ("S2A_MSIL1C_20240120*.SAFE", "L1C", "-1000"),
        ("S2A_MSIL1C_20201031*.zip", "L1C", "0"),
        ("S2A_29RKH_*", "L2A", "0"),
        ("S2A_33TWL_*", "L2A", "0"),
        ("T19UDP_preview", "unknown", "0"),
        ("earth_engine_export.tif", "unknown", "0"),
    ],
)
def test_each_kind_of_product_is_masked_with_the_right_offset(
    data, tmp_path, pattern, level, offset
):
    tags = about(jobs.predict(product(data, pattern), tmp_path / "m.tif").output)
    assert (tags["CLOUDMASK_LEVEL"], tags["CLOUDMASK_OFFSET"]) == (level, offset)


def test_an_l2a_safe_mostly_agrees_with_its_own_scl(data, tmp_path):
    safe = product(data, "S2A_MSIL2A_20221005*.SAFE")
    result = jobs.predict(safe, tmp_path / "m.tif")
    assert about(result.output)["CLOUDMASK_STAND_IN"] == "B8A stands in for B08"
    assert result.nodata_percent == pytest.approx(40, abs=3)
    assert jobs.compare(safe, result.output, tmp_path / "r.html").maskers[0].pool.accuracy > 0.7


def test_bright_desert_is_ground(data, tmp_path):
    assert jobs.predict(product(data, "S2A_29RKH_*"), tmp_path / "m.tif").percentages["ground"] > 90


def test_python_fmask_is_read_by_its_own_codes(data, tmp_path):
    path = product(data, "masks/*python-fmask.img")
    binary = read(jobs.binarize(path, tmp_path / "b.tif", legend="python-fmask").output)
    assert np.array_equal(binary, np.uint8([255, 0, 1, 1, 0, 0])[read(path)])


def test_any_bit_of_majas_clm_is_contaminated(data, tmp_path):
    paths = sorted(data.glob("products/maja/**/*_CLM_R2.tif"))
    assert len(paths) == 3
    for path in paths:
        theia = next(folder for folder in path.parents if folder.parent.name == "maja")
        assert np.array_equal(read(jobs.binarize(theia, tmp_path / "b.tif").output), read(path) > 0)


@pytest.mark.parametrize("folder", ["unlabelled", "varied"])
def test_the_offset_of_every_indexed_chip_is_right_or_asked_for(data, folder):
    with (data / folder / "index.csv").open(encoding="utf-8") as file:
        rows, found = list(csv.DictReader(file)), []
    for row in rows:
        product = find_product(data / folder / row["file"], SceneOptions())
        with suppress(OffsetUnknownError):
            told = examine(product, DEFAULT_BANDS, list(product.bands), None, None).radiometry
            found.append((told.offset_of("B02"), told.fill) == (float(row["offset"]), None))
    assert sum(found) >= 0.996 * len(found)
    assert len(found) > 0.85 * len(rows)
