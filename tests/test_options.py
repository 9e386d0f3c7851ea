"""One declaration gives the keyword, the flag and the manual's row; and a mission is one row."""

import datetime
import inspect
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import transform
from rasters import SIX_BANDS, about, at, read, write, write_safe

from cloudmask_core import jobs, mask_array
from cloudmask_core.arguments import build_parser
from cloudmask_core.declaring import CALLER, flag_of
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.raster import RASTER_SUFFIXES
from cloudmask_core.options import JOBS, SCENE_FILES, SceneOptions
from cloudmask_core.scene.finding import FORMS, find_product
from cloudmask_core.scene.scene import open_scene
from cloudmask_core.sensors import missions
from scripts.write_reference import reference


@pytest.mark.parametrize("job", JOBS)
def test_a_function_shows_its_options_and_the_command_has_them(job, capsys):
    parameters = inspect.signature(getattr(jobs, job)).parameters
    assert parameters.keys() == JOBS[job].declared.keys()
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())
    with pytest.raises(SystemExit):
        build_parser().parse_args([*job.removesuffix("_folder").split("_"), "--help"])
    shown = capsys.readouterr().out
    assert all(flag_of(n, o) in shown for n, o in JOBS[job].declared.items() if n != "progress")


def test_inputs_come_first_and_an_unknown_keyword_is_refused(scene):
    assert list(inspect.signature(jobs.compare).parameters)[:3] == ["reference", "masks", "output"]
    assert inspect.signature(jobs.train).parameters["rounds"].default == 100
    assert list(inspect.signature(mask_array).parameters)[:3] == ["values", "bands", "pixel_size"]
    with pytest.raises(TypeError, match="sensitivty"):
        jobs.predict(scene, "m.tif", sensitivty=70)


@pytest.mark.parametrize(
    ("caller", "limit", "advice"),
    [
        ("python", "^min_area must be", "give offset=-1000 for"),
        ("command", "^--min-area must be", "give --offset -1000 for"),
        (
            "form",
            r'^"Smallest patch \(m²\)" \(under Advanced\) must be',
            'offset" set to "-1000: baseline',
        ),
    ],
)
def test_errors_name_an_option_as_the_caller_does(
    unsure, simulated, tmp_path, caller, limit, advice
):
    scene = write(tmp_path / "s.tif", simulated[0] + 1000, SIX_BANDS)
    with CALLER.set(caller):
        with pytest.raises(CloudmaskError, match=limit):
            jobs.predict(scene, tmp_path / "m.tif", min_area=-1)
        with pytest.raises(CloudmaskError, match=advice):
            jobs.predict_folder(scene, tmp_path / "out")


def test_the_manuals_reference_is_up_to_date():
    page = Path(__file__).parents[1] / "docs/options.md"
    assert page.read_text("utf-8") == reference(), "run python -m scripts.write_reference"


def test_another_sensor_is_one_row(simulated, scene, tmp_path, monkeypatch):
    roles = dict(zip(("B01", "B02", "B03", "B07"), SIX_BANDS, strict=False))
    monkeypatch.setitem(missions.SENSORS, "x", missions.Sensor("Xsat", "XSAT_", roles, 20_000))
    other = write(tmp_path / "xsat_1.tif", simulated[0][:4] * 2, ("b1", "b2", "b3", "b7"))
    own = write(tmp_path / "own.tif", simulated[0][:4], SIX_BANDS[:4])
    masks = [read(jobs.predict(path, tmp_path / "m.tif").output) for path in (other, own)]
    assert np.array_equal(*masks)


def test_the_sensor_can_be_insisted_on(simulated, tmp_path):
    scene = write(tmp_path / "LC08_L1TP.tif", simulated[0][:4], ("B2", "B3", "B4", "B8"))
    assert read(jobs.predict(scene, tmp_path / "m.tif", sensor="sentinel2").output).all()


def opened(source):
    return open_scene(find_product(source, SceneOptions()), SIX_BANDS[:4], (), SceneOptions())


def test_a_scenes_date_comes_from_its_metadata_or_else_its_name(simulated, tmp_path):
    bands = {band: (30, plane) for band, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    assert opened(write_safe(tmp_path, bands, offset=0)).date == datetime.date(2025, 1, 1)
    for tags, expected in (
        (None, "2020-09-18"),
        ({"SENSING_TIME": "2021-02-03T10:00"}, "2021-02-03"),
    ):
        scene = write(tmp_path / "field_20200918.tif", simulated[0], SIX_BANDS, tags=tags)
        assert about(jobs.predict(scene, tmp_path / "m.tif").output)["CLOUDMASK_DATE"] == expected
    assert opened(write(tmp_path / "s.tif", simulated[0], SIX_BANDS)).date is None


def test_a_scene_is_read_on_any_grid(tmp_path):
    ramp = 200 + 10 * np.indices((200, 200), dtype="u2")[1]
    scene = opened(write(tmp_path / "s.tif", [ramp + n for n in (0, 50, 99, 3000)], SIX_BANDS[:4]))
    shifted = Grid.measured(scene.grid.crs, at(60, -60), 4, 3, None)
    blue, lacking = scene.read(["B02", "B11"], shifted)
    np.testing.assert_allclose(blue[0], [np.nan, 0.0205, 0.0225, 0.0245], atol=1e-6)
    assert np.isnan(lacking).all()
    (east,), (north,) = transform("EPSG:32631", "EPSG:4326", *([c] for c in at() * (100.5, 100.5)))
    around = Affine(1e-3, 0, east - 5e-4, 0, -1e-3, north + 5e-4)
    degrees = Grid.measured(CRS.from_epsg(4326), around, 200, 1, None)
    (line,) = scene.read(["B02"], degrees)[0]
    assert (line[0], np.isnan(line[-1])) == (pytest.approx(0.12, abs=5e-4), True)


def test_file_pickers_offer_every_form_that_is_read():
    read = (form for form in FORMS if form.read.__name__ != "refuse")
    for ending in {*RASTER_SUFFIXES, *(e for form in read for e in form.suffixes)} - {".zarr"}:
        name = "MTD_MSIL2A.xml" if ending == ".xml" else f"x{ending}"
        assert any(fnmatch(name.lower(), pattern.lower()) for pattern in SCENE_FILES), ending
