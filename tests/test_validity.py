"""Which pixels are data."""

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp
from rasters import SIX_BANDS, at, read, write, write_safe

from cloudmask_core import jobs
from cloudmask_core.scene import survey

FOUR = SIX_BANDS[:4]


@pytest.fixture
def values(simulated):
    return simulated[0][:4].copy()


@pytest.fixture
def mask(tmp_path):
    return lambda scene, **options: read(jobs.predict(scene, tmp_path / "m.tif", **options).output)


@pytest.mark.parametrize(
    ("fill", "kind", "divisor"),
    [
        *((fill, "i2", 1) for fill in (-9999, -32768, 32767, -1, 1, 255, 9999)),
        (65535, "u2", 1),
        (-3.4e38, "f4", 1),
        (-1.7e308, "f8", 1e4),
        (9.97e36, "f4", 1e4),
        (-0.1, "f4", 1e4),
        (np.inf, "f4", 1e4),
    ],
)
def test_fill_is_nodata_with_no_tag(values, mask, tmp_path, fill, kind, divisor):
    stored = (values / divisor).astype(kind)
    stored[:, :, :50], values[:, :, :50] = fill, 0
    expected = mask(write(tmp_path / "zero.tif", values, FOUR))
    assert np.mean(mask(write(tmp_path / "s.tif", stored, FOUR)) == expected) > 0.999
    assert not expected[:, :50].any()


@pytest.mark.parametrize("name", ["", "dataMask"])
def test_transparent_pixels_are_nodata(values, mask, tmp_path, name):
    alpha = np.where(np.indices(values.shape[1:])[1] < 50, 0, 65535).astype("u2")
    scene = write(tmp_path / "s.tif", [*values, alpha], (*FOUR, name))
    if not name:
        with rasterio.open(scene, "r+") as dataset:
            dataset.colorinterp = [*dataset.colorinterp[:4], ColorInterp.alpha]
    assert np.array_equal(mask(scene) == 0, alpha == 0)
    assert np.array_equal(mask(scene, bands=FOUR) == 0, alpha == 0)


@pytest.mark.parametrize("form", ["stack", "tagged", "files", "safe", "coarser"])
def test_a_zero_in_one_band_is_dark(simulated, values, mask, tmp_path, form):
    values[3][simulated[1] == 6] = 0
    bands = {band: (30, plane) for band, plane in zip(FOUR, values, strict=True)}
    if form == "coarser":
        bands = {band: (10, plane.repeat(2, 0).repeat(2, 1)) for band, (_, plane) in bands.items()}
        del bands["B08"]
        bands["B8A"] = 20, np.where(simulated[0].max(axis=0) < 1000, values[3], simulated[0][3])
    if form in ("safe", "coarser"):
        scene = write_safe(tmp_path, bands, offset=0)
    elif form == "files":
        scene = [write(tmp_path / f"{band}.tif", plane) for band, (_, plane) in bands.items()]
    else:
        scene = write(tmp_path / "s.tif", values, FOUR, nodata=0 if form == "tagged" else None)
    assert mask(scene).all()


def test_with_the_offset_a_zero_is_the_edge_of_its_band(values, mask, tmp_path):
    values += 1000
    values[0, :20] = 0
    bands = {band: (30, plane) for band, plane in zip(FOUR, values, strict=True)}
    assert np.array_equal(mask(write_safe(tmp_path, bands)) == 0, values[0] == 0)


@pytest.mark.parametrize("nodata", [None, 65535])
def test_saturated_cloud_is_cloud(simulated, values, mask, tmp_path, nodata):
    bright = (simulated[1] == 2) & (values[0] > 5000)
    values[1][bright] = 65535
    assert (
        np.isin(mask(write(tmp_path / "s.tif", values, FOUR, nodata=nodata))[bright], (2, 3)).mean()
        > 0.99
    )


def test_in_a_safe_even_every_band_may_be_saturated(simulated, values, mask, tmp_path):
    values[:, bright := (simulated[1] == 2) & (values[0] > 6000)] = 65535
    bands = {band: (30, plane) for band, plane in zip(FOUR, values, strict=True)}
    codes = mask(write_safe(tmp_path, bands, offset=0))[bright]
    assert np.isin(codes, (2, 3, 7)).all()  # without SWIR, plain white beside snow may be snow
    assert np.isin(codes, (2, 3)).mean() > 0.85


def test_one_bands_tagged_gap_is_nodata(values, mask, tmp_path):
    stored = values.astype("i2")
    stored[2, :30] = -1
    assert np.array_equal(
        mask(write(tmp_path / "s.tif", stored, FOUR, at(), nodata=-1)) == 0, stored[2] < 0
    )


@pytest.mark.parametrize("band", [0, 3])
@pytest.mark.parametrize("large", [False, True])
def test_a_missing_piece_of_one_band_is_nodata(values, mask, tmp_path, monkeypatch, band, large):
    if large:
        monkeypatch.setattr(survey, "WHOLE_SIDE", 200)
    values[band, :, 128:] = 0
    assert np.array_equal(mask(write(tmp_path / "s.tif", values, FOUR)) == 0, values[band] == 0)


def test_beyond_a_bands_own_file_is_nodata(values, mask, tmp_path):
    planes = [*values[:3], values[3, :, :128]]
    codes = mask([write(tmp_path / f"{b}.tif", p) for b, p in zip(FOUR, planes, strict=True)])
    assert codes[:, :128].all()
    assert not codes[:, 128:].any()
