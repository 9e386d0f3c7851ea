"""The check across dates finds what passes, and keeps what is real."""

import numpy as np
import pytest
import xarray
from rasters import ORIGIN, SIX_BANDS, about, box, read, write_layer
from seasons import SIDE, clouded, day, ground, rows_of, write_dates

from cloudmask_core import jobs, mask_xarray
from cloudmask_core.cli import main
from cloudmask_core.engine import across, sources
from cloudmask_core.masks.codes import Code
from cloudmask_core.timeseries import check

CROP, STUBBLE, SOIL = (330, 380, 3900), (900, 1700, 2900), (450, 750, 1300)  # blue, red, infrared
FOREST, BURNT, SILT = (220, 240, 3000), (380, 480, 900), (750, 1150, 700)
HAZE, SHADE = (680, 680, 4000), (170, 170, 1500)


def verdicts(*dates, kinds=None):
    """What the check makes of each date of an even place."""
    kinds = kinds or [Code.GROUND] * len(dates)
    cells = np.array([(*date, kind) for date, kind in zip(dates, kinds, strict=True)], "i2")
    cells, found = np.tile(cells[..., None, None], (9, 9)), ""
    for own in range(len(dates)):
        others = sorted({*range(len(dates))} - {own}, key=lambda n: abs(n - own))
        days = 5 * (np.array(others, "i4") - own)
        hazy, shaded = check.haze_and_shadow(cells[own], cells[others], days)
        found += "h" if hazy.all() else "s" if shaded.all() else "."
    return found


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ((CROP, CROP, HAZE, CROP, CROP), "..h.."),
        ((CROP, CROP, HAZE, HAZE, CROP, CROP), "..hh.."),
        ((CROP, CROP, CROP, HAZE), "...h"),
        ((CROP, CROP, SHADE, CROP, CROP), "..s.."),
        ((CROP, HAZE), ".."),
    ],
)
def test_what_passes_is_found(dates, expected):
    assert verdicts(*dates) == expected


@pytest.mark.parametrize(
    "dates",
    [
        pytest.param((CROP, CROP, CROP, STUBBLE, STUBBLE, STUBBLE), id="harvest"),
        pytest.param((CROP, CROP, CROP, STUBBLE), id="harvest on the last date"),
        pytest.param((CROP, CROP, CROP, (900, 1350, 2600)), id="pale stubble on the last date"),
        pytest.param(((750, 1000, 1500), CROP, CROP, CROP), id="grey soil on the first date"),
        pytest.param((CROP, CROP, (340, 350, 1900), CROP, CROP), id="a shallow flood"),
        pytest.param((CROP, CROP, STUBBLE, SOIL, SOIL), id="harvest, then ploughing"),
        pytest.param((STUBBLE, STUBBLE, STUBBLE, SOIL), id="ploughing on the last date"),
        pytest.param((CROP, CROP, SILT, CROP, CROP), id="a muddy flood that passes"),
        pytest.param((FOREST, FOREST, BURNT, BURNT, BURNT), id="fire"),
        pytest.param((CROP, CROP, BURNT, CROP, CROP), id="a grass fire"),
        pytest.param((FOREST, FOREST, FOREST, STUBBLE, STUBBLE), id="logging"),
    ],
)
def test_real_change_is_kept(dates):
    assert set(verdicts(*dates)) == {"."}


@pytest.mark.parametrize(("kind", "look"), [(Code.SNOW, (8000, 8000, 7500)), (Code.WATER, SHADE)])
def test_snow_and_water_are_kept(kind, look):
    assert verdicts(CROP, CROP, look, CROP, CROP, kinds=[5, 5, kind, 5, 5]) == "....."


@pytest.fixture(scope="module")
def season():
    """The west of the third date has a haze that the model misses at a low sensitivity."""
    scenes = [ground()] * 6
    scenes[2] = scenes[2] + 280 * (np.arange(SIDE) < 48)
    scenes[4] = clouded(scenes[4])
    return scenes


def test_a_folder_and_a_cube_get_the_same_masks(season, tmp_path, monkeypatch):
    write_dates(tmp_path / "in", season)
    known = {"offset": 0, "sensitivity": 2}
    plain = jobs.predict_folder(tmp_path / "in", tmp_path / "out", **known)
    before = np.array([read(scene.mask) for scene in plain.scenes])
    result = jobs.predict_folder(tmp_path / "in", tmp_path / "out", across_dates=True, **known)
    after = np.array([read(scene.mask) for scene in result.scenes])
    assert (before[2] == 5).mean() > 0.95
    assert (after[2, :, :42] == 3).mean() > 0.95 > 0.02 > (after[2, :, 56:] == 3).mean()
    assert np.array_equal(np.delete(before, 2, 0), np.delete(after, 2, 0))
    assert about(result.scenes[2].mask)["CLOUDMASK_DATE"] == str(day(2))
    assert 45 < float(rows_of(result.summary)[2]["clear_percent"]) < 56
    again = jobs.predict_folder(tmp_path / "in", tmp_path / "out", across_dates=True, **known)
    assert {scene.status for scene in again.scenes} == {"kept"}

    monkeypatch.setattr(sources, "BLOCKS", {0: (64, 64)})
    monkeypatch.setattr(across, "SIDE", 20)
    steps = 30 * (np.arange(SIDE) + 0.5)
    coords = {"y": ORIGIN[1] - steps, "x": ORIGIN[0] + steps, "band": list(SIX_BANDS)}
    coords["time"] = np.array([day(n) for n in range(6)], "datetime64[ns]")
    cube = xarray.DataArray(np.rint(season).astype("u2"), coords, ("time", "band", "y", "x"))
    for each in cube, cube.chunk({"time": 2, "x": 40}), cube[::-1]:
        codes = mask_xarray(each, across_dates=True, **known)
        assert (codes.chunks is None) == (each.chunks is None)
        assert np.array_equal(codes.sortby("time"), after)

    west, north = ORIGIN
    extent = west + 35 * 30, west + 70 * 30, north - 60 * 30, north - 21 * 30
    part = mask_xarray(cube, across_dates=True, extent=extent, **known)
    assert np.array_equal(part, after[:, 21:60, 35:70])
    known |= {"across_dates": True, "extent": extent}
    part = jobs.predict_folder(tmp_path / "in", tmp_path / "part", **known)
    assert np.array_equal(read(part.scenes[2].mask), after[2, 21:60, 35:70])


def test_it_is_on_in_a_series_and_steps_aside_for_few_dates(season, tmp_path, capsys):
    files = write_dates(tmp_path / "in", season)
    zones = write_layer(tmp_path / "z.geojson", [(box(10, 60, 30, 80), "west")])

    def third(scenes, *more):
        options = "--zones", zones, "--sensitivity", 2, "-o", tmp_path / "t.csv", *more
        assert main(["series", *map(str, (*scenes, *options))]) == 0
        return rows_of(tmp_path / "t.csv")[2]["ndvi"]

    assert not third(files)
    assert third(files, "--no-across-dates")
    assert third(files[:3])
    assert "check across dates is left out" in capsys.readouterr().err


def test_a_bad_scene_stops_no_checked_folder(season, tmp_path):
    files = write_dates(tmp_path / "in", season)
    files[0].write_bytes(b"no raster")
    result = jobs.predict_folder(tmp_path / "in", tmp_path / "out", across_dates=True)
    assert (result.masked, result.failed) == (5, 1)
    assert "cannot be read" in result.scenes[0].error
