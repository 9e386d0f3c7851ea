"""`series`: a row for each zone and date."""

import datetime
import logging
import re

import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.warp import transform_geom
from rasters import SIX_BANDS, at, box, files_in, point, read, write, write_layer, write_safe
from seasons import clouded, day, ground, rows_of, write_dates

from cloudmask_core import jobs
from cloudmask_core.cli import main
from cloudmask_core.engine import masked, zone_means, zones
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.vectors import Layer
from cloudmask_core.timeseries.zonal import add_sums

GROUND = np.rint(ground()) / 1e4


def ndvi(values):
    return (values[3] - values[2]) / (values[3] + values[2])


@pytest.fixture
def farm(tmp_path):
    scenes = [ground(), clouded(ground()), ground(), ground(), ground()]
    return write_dates(tmp_path / "in", scenes)


@pytest.fixture
def run(tmp_path):
    def series(scenes, features=None, crs="EPSG:32631", **options):
        layer = features and write_layer(tmp_path / "z.geojson", features, crs, "plot")
        result = jobs.series(scenes, tmp_path / "out/t.csv", zones=layer, **options)
        return result, rows_of(result.output)

    return series


@pytest.mark.parametrize("seed", range(5))
def test_a_pixel_counts_by_the_part_of_it_that_is_inside(seed):
    rng = np.random.default_rng(seed)
    tangles = [shapely.Polygon(rng.uniform(-4, 16, (7, 2))) for _ in range(6)]
    shapes = np.array([*tangles, shapely.box(-9, -9, 30, 30) - shapely.box(2, 2.5, 5, 6)])
    grid = Grid(None, at(1).identity(), 12, 10, (1, 1))
    laid = zones.Zones(Layer("", [], shapes, {}, None), list("abcdefg")).on(grid)
    state, values = rng.integers(0, 3, grid.shape, "u1"), rng.random(grid.shape, "f4")
    sums = np.zeros((len(shapes), 3))
    add_sums(laid.edges, laid.starts, np.arange(len(shapes)), np.eye(3)[:2], state, values, sums)
    y, x = np.indices(grid.shape)
    parts = shapely.area(
        shapely.intersection(laid.shapes[:, None, None], shapely.box(x, y, x + 1, y + 1))
    )
    expected = [(parts * w).sum((1, 2)) for w in (state > 0, state == 1, values * (state == 1))]
    np.testing.assert_allclose(sums.T, expected, atol=1e-6)


def test_each_zone_and_date_has_a_row_with_the_means_of_its_clear_pixels(farm, run):
    features = [
        (box(20, 20, 28, 28), "007"),
        (box(70, 70, 72.5, 71), "=far"),
        (point(80, 8), "well"),
    ]
    result, rows = run(farm[0].parent, features, index="NDVI,evi,ndwi,ndmi,nbr,b4")
    assert list(rows[0]) == "zone date scene clear_percent ndvi evi ndwi ndmi nbr b04".split()  # noqa: SIM905
    assert [(r["zone"], r["date"]) for r in rows] == [
        (zone, str(day(n))) for zone in ("007", "'=far", "well") for n in range(5)
    ]
    assert (result.zones, result.dates, result.failed) == (3, 5, 0)
    assert (rows[1]["clear_percent"], rows[1]["ndvi"], rows[1]["scene"]) == (
        "0.0",
        "",
        farm[1].name,
    )
    blue, green, red, nir, swir1, swir2 = GROUND[:, 70, 70:73]
    for name, plane in {
        "ndvi": (nir - red) / (nir + red),
        "evi": 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1),
        "ndwi": (green - nir) / (green + nir),
        "ndmi": (nir - swir1) / (nir + swir1),
        "nbr": (nir - swir2) / (nir + swir2),
        "b04": red,
    }.items():
        assert float(rows[6][name]) == pytest.approx(plane @ [0.4, 0.4, 0.2], abs=2e-6)
    assert float(rows[10]["ndvi"]) == pytest.approx(ndvi(GROUND)[8, 80], abs=2e-6)
    assert rows[10]["clear_percent"] == "100.0"
    assert files_in(farm[0].parents[1] / "out") == {"t.csv"}


def test_a_value_needs_the_least_clear_share_and_snow_is_not_clear(tmp_path, run):
    snowy = ground()
    snowy[:, :, 48:] = (
        np.reshape([8600, 8500, 8400, 7600, 600, 500], (6, 1, 1))
        * (ground()[3, :, 48:] / 3900) ** 0.3
    )
    files, zone = write_dates(tmp_path / "in", [snowy]), [(box(28, 30, 68, 60), 1)]
    (row,) = run(files, zone)[1]
    assert (float(row["clear_percent"]), row["ndvi"]) == (pytest.approx(50, abs=8), "")
    assert float(run(files, zone, min_clear=40)[1][0]["ndvi"]) > 0.75


def test_the_form_of_scenes_and_zones_changes_nothing(farm, run, tmp_path, monkeypatch):
    features = [(box(4.3, 50.2, 90.6, 70.9), 5), (box(30, 10, 60, 40), 6)]
    settings = {"min_clear": 0, "across_dates": False}
    expected = [(r["clear_percent"], r["ndvi"]) for r in run(farm[:2], features, **settings)[1]]

    def same(scenes, features, crs="EPSG:32631", count=4):
        found = [(r["clear_percent"], r["ndvi"]) for r in run(scenes, features, crs, **settings)[1]]
        np.testing.assert_allclose(
            np.array(found, float), np.array(expected, float)[:: 4 // count], atol=2e-5
        )

    degrees = [(transform_geom("EPSG:32631", "OGC:CRS84", shape), n) for shape, n in features]
    same(farm[:2], degrees, "OGC:CRS84")
    values = np.rint(ground()).astype("u2")
    halves = [
        write(tmp_path / f"a_{day(0)}.tif", values[..., :60], SIX_BANDS),
        write(tmp_path / f"b_{day(0)}.tif", values[..., 40:] + 1000, SIX_BANDS, at(30, 1200)),
    ]
    settings["offset"] = -1000
    same(halves, features, count=2)
    bands = {band: (30, plane + 1000) for band, plane in zip(SIX_BANDS, values, strict=True)}
    same(write_safe(tmp_path, bands), features, count=2)
    monkeypatch.setattr(zone_means, "SIDE", 32)
    monkeypatch.setattr(zones, "APART", 60)
    same(farm[:2], features)


def test_only_the_zones_surroundings_are_masked_and_as_in_the_whole(
    simulated, tmp_path, run, monkeypatch
):
    scene = write(tmp_path / "s_20210601.tif", np.tile(simulated[0], (1, 4, 4)), SIX_BANDS)
    clear = np.isin(read(jobs.predict(scene, tmp_path / "m.tif").output), (5, 6))
    windows, within = [], masked.Masker.within
    monkeypatch.setattr(masked.Masker, "within", lambda *a: (windows.append(a[1]), within(*a))[1])
    corners = (70, 100), (900, 833)
    rows = run(scene, [(box(x, y, x + 50, y + 50), x) for x, y in corners])[1]
    assert sum(window.width * window.height for window in windows) < 2 * 80**2
    for row, (x, y) in zip(rows, corners, strict=True):
        expected = 100 * clear[y : y + 50, x : x + 50].mean()
        assert float(row["clear_percent"]) == pytest.approx(expected, abs=0.01)


def test_with_no_zones_the_scene_is_one(farm, run):
    rows = run(farm, start="2021/5/30", end=datetime.date(2021, 6, 4))[1]
    assert [(row["zone"], row["date"]) for row in rows] == [("all", str(day(n))) for n in (2, 3)]
    assert float(rows[0]["ndvi"]) == pytest.approx(ndvi(GROUND).mean(), abs=1e-4)


def test_a_zone_outside_is_told_of_and_one_partly_outside_is_partly_clear(farm, run, caplog):
    with caplog.at_level(logging.WARNING):
        rows = run(farm[0], [(box(86, 0, 106, 9), "edge"), (box(900, 0, 910, 9), "away")])[1]
    assert [(r["clear_percent"], r["scene"]) for r in rows] == [("50.0", farm[0].name), ("0.0", "")]
    assert "no scene: 1, such as away" in caplog.text
    with pytest.raises(CloudmaskError, match="No scene covers the zones"):
        run(farm, [(box(900, 0, 910, 9), "away")])


def test_zones_keep_the_users_identifiers(farm, tmp_path):
    shapes = [shapely.geometry.shape(box(n, 70, n + 4, 74)) for n in (0, 10, 20)]
    columns = [np.array(["oats", "oats", "rye"], object), np.array([1.5, 2, 3])]
    layer, settings = tmp_path / "z.gpkg", {"geometry_type": "Polygon", "crs": "EPSG:32631"}
    pyogrio.raw.write(layer, shapely.to_wkb(shapes), columns, ["Crop", "ha"], **settings)

    def named(**options):
        table = jobs.series(farm[0], tmp_path / "t.csv", zones=layer, **options).output
        return [row["zone"] for row in rows_of(table)]

    assert named() == named(id_field="FID") == ["1", "2", "3"]
    assert named(id_field="crop") == ["oats", "rye"]
    with pytest.raises(CloudmaskError, match="no field owner; it has Crop, ha, fid"):
        named(id_field="owner")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "savi"}, "'savi', which is none of ndvi"),
        ({"index": "B05"}, "lacks B05"),
        ({"start": "06/05/2021"}, "--from takes a date with its year first"),
        ({"start": "2022"}, "dates run from 2021-05-20 to 2021-06-09"),
        ({"id_field": "name"}, "--id-field needs --zones"),
    ],
)
def test_bad_input_is_named_and_nothing_is_left(farm, run, tmp_path, options, message):
    with pytest.raises(CloudmaskError, match=message):
        run(farm, **options)
    assert not files_in(tmp_path / "out")


def test_bad_scenes_are_skipped_and_reported(farm, tmp_path, capsys):
    farm[2].write_bytes(farm[2].read_bytes()[:3000])
    write(farm[3], np.zeros((6, 96, 96), "u2"), SIX_BANDS)
    farm[4].rename(farm[4].with_name("undated.tif"))
    assert main(["series", str(farm[0].parent), "-o", str(tmp_path / "t.csv")]) == 1
    rows = rows_of(tmp_path / "t.csv")
    assert [row["date"] for row in rows] == [str(day(n)) for n in (0, 1, 3)]
    assert (rows[2]["clear_percent"], rows[2]["ndvi"]) == ("0.0", "")
    said = capsys.readouterr().out
    assert "2 used, 2 failed, 1 empty" in said
    assert "undated.tif has no date" in said


def test_a_run_that_is_cut_short_goes_on(farm, run, tmp_path, monkeypatch):
    def interrupt(done):
        if done > 0.7:
            raise KeyboardInterrupt

    expected = run(farm)[1]
    (tmp_path / "out/t.csv").unlink()
    with pytest.raises(KeyboardInterrupt):
        run(farm, progress=interrupt)
    assert "t.csv" not in files_in(tmp_path / "out")
    farm[0].write_bytes(farm[1].read_bytes())
    again, within = [], masked.Masker.within
    monkeypatch.setattr(masked.Masker, "within", lambda *a: (again.append(a), within(*a))[1])
    rows = run(farm)[1]
    assert (len(again), rows[1:], rows[0]["clear_percent"]) == (
        1,
        expected[1:],
        rows[1]["clear_percent"],
    )
    assert files_in(tmp_path / "out") == {"t.csv"}


def test_the_report_has_curves_rejected_dates_and_thumbnails(farm, run, tmp_path):
    result, _ = run(farm, [(box(20, 20, 28, 28), "<b>&")], report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (page.count("<circle"), page.count("<img"), page.count("<b>")) == (4, 5, 0)
    assert re.search(f"{day(1)}: 0 % clear.*{day(1)}: rejected", page)
    assert result.report == str(tmp_path / "r.html")


def test_a_real_veil_leaves_no_dip(data, tmp_path):
    scenes = sorted(data.glob("unlabelled/worldcereal/*424A_20180[789]*"))
    rows = {r["date"]: r["ndvi"] for r in rows_of(jobs.series(scenes, tmp_path / "t.csv").output)}
    assert not rows["2018-08-12"]
    assert rows["2018-08-02"]
    values = np.array([float(value) for value in rows.values() if value])
    assert (np.minimum(values[:-2], values[2:]) - values[1:-1]).max() < 0.06


def test_a_zone_on_another_continent_stops_nothing_and_a_negative_id_stays(farm, run):
    here = transform_geom("EPSG:32631", "OGC:CRS84", box(70, 70, 80, 80))
    far = shapely.geometry.mapping(shapely.box(93, 0, 93.1, 0.1))
    result, rows = run(farm, [(here, -12), (far, 3)], "OGC:CRS84")
    assert (result.failed, result.filled_percent, rows[0]["zone"]) == (0, 50, "-12")
