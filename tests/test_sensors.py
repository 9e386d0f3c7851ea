"""Landsat 8 and 9, HLS, and any other sensor."""

import math
import shutil

import numpy as np
import pytest
from rasters import SIX_BANDS, about, read, write

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError

NUMBERS = (2, 3, 4, 5, 6, 7)
L1, L2 = (f"LC09_{level}_112081_20220209_20220210_02_T1" for level in ("L1TP", "L2SP"))


@pytest.fixture
def light(simulated):
    return simulated[0][:, :96, :128] / 1e4


@pytest.fixture
def reads(light, tmp_path):
    def check(scene, bands_read=6, **options):
        options |= {"features": "S", "use_bands": SIX_BANDS[:bands_read]}
        stack = jobs.features(scene, tmp_path / "out/f.tif", **options).output
        np.testing.assert_allclose(read(stack), light[:bands_read], atol=6e-5)
        return about(stack)

    return check


def write_product(folder, name, light, satellite=9):
    """Its band 8 is panchromatic, and its band 10 thermal."""
    gain, shift, sun = (2.75e-5, -0.2, 1) if name == L2 else (2e-5, -0.1, math.sin(math.pi / 5))
    stored = np.rint((light * sun - shift) / gain).astype("u2")
    planes = dict(zip(NUMBERS, stored, strict=True)) | {8: stored[1], 10: stored[0] + 20_000}
    facts = {"PROCESSING_LEVEL": f'"{name[5:9]}"', "SPACECRAFT_ID": f'"LANDSAT_{satellite}"'}
    for number, plane in planes.items():
        path = write(folder / f"{name}{'_SR' * (name == L2)}_B{number}.TIF", plane)
        facts[f"FILE_NAME_BAND_{number}"] = f'"{path.name}"'
    quality = write(folder / f"{name}_QA_PIXEL.TIF", np.where(light[0] > 0.3, 8, 64).astype("u2"))
    facts |= {"FILE_NAME_QUALITY_L1_PIXEL": f'"{quality.name}"', "DATE_ACQUIRED": "2022-02-09"}
    facts |= {"SUN_ELEVATION": 36, "REFLECTANCE_MULT_BAND_4": gain, "REFLECTANCE_ADD_BAND_4": shift}
    lines = [f"{key} = {value}" for key, value in facts.items()]
    (mtl := folder / f"{name}_MTL.txt").write_text(
        "\n".join([*lines, "REFLECTANCE_MULT_BAND_4 = 2.0E-05"])
    )
    return mtl


@pytest.mark.parametrize(("name", "level"), [(L1, "L1C"), (L2, "L2A")])
def test_a_landsat_product_in_every_form(light, tmp_path, reads, name, level):
    mtl = write_product(tmp_path / "p", name, light)
    tar, files = (
        shutil.make_archive(tmp_path / "t", "tar", mtl.parent),
        sorted(mtl.parent.glob("*B?.TIF")),
    )
    zipped = shutil.make_archive(tmp_path / "z", "zip", mtl.parent)
    assert jobs.predict_folder(mtl.parent / "*", tmp_path / "masks").masked == 1
    for scene in mtl, mtl.parent, tar, zipped, files[0], files:
        tags = reads(scene)
        assert (tags["CLOUDMASK_LEVEL"], tags["CLOUDMASK_DATE"]) == (level, "2022-02-09")
    for mask in tar, mtl, next(mtl.parent.glob("*QA*")):
        assert np.array_equal(read(jobs.binarize(mask, tmp_path / "b.tif").output), light[0] > 0.3)
    reads(jobs.apply(tar, tmp_path / f"{name}_clear.tif", mask=tar, grouping="shadow").output)


def test_only_level_2_can_do_without_its_mtl(light, tmp_path, reads):
    write_product(tmp_path / "two", L2, light).unlink()
    reads(tmp_path / "two")
    write_product(tmp_path / "one", L1, light).unlink()
    with pytest.raises(CloudmaskError, match="only its MTL file"):
        reads(tmp_path / "one")
    with pytest.raises(CloudmaskError, match="only Landsat 8 and 9"):
        reads(write_product(tmp_path / "old", L1, light, satellite=7))


@pytest.mark.parametrize("store", [lambda r: (r + 0.2) / 2.75e-5, lambda r: r, lambda r: r * 1e4])
def test_earth_engines_landsat(light, tmp_path, reads, store):
    reads(write(tmp_path / "s.tif", store(light).astype("f4"), [f"SR_B{n}" for n in NUMBERS]))


def test_landsats_numbers_under_other_names_are_not_taken_for_cloud(light, tmp_path):
    scene = write(tmp_path / "s.tif", (light[:4] / 2.75e-5 + 7273).astype("u2"), SIX_BANDS[:4])
    with pytest.raises(CloudmaskError, match="--scale"):
        jobs.predict(scene, tmp_path / "m.tif")


@pytest.mark.parametrize(
    ("kind", "bands"),
    [("L30", [f"B0{n}" for n in NUMBERS]), ("S30", ["B02", "B03", "B04", "B8A", "B11", "B12"])],
)
@pytest.mark.parametrize("renamed", [False, True])
def test_hls_has_no_offset_whatever_it_was_made_from(light, tmp_path, reads, kind, bands, renamed):
    light += 0.1  # so that no pixel is dark enough to say so
    tags = {"HLS_PROCESSING_TIME": "2024-05-09", "PROCESSING_BASELINE": "05.10"}
    tags |= {"LANDSAT_PRODUCT_ID": L1} if kind == "L30" else {"PRODUCT_URI": "S2B_MSIL1C_N0510_"}
    name = "{}.tif" if renamed else f"HLS.{kind}.T13RCN.2024128T173909.v2.0.{{}}.tif"
    for band, plane in zip(bands, np.rint(light * 1e4).astype("i2"), strict=True):
        write(tmp_path / "s" / name.format(band), plane, nodata=-9999, tags=tags)
    write(tmp_path / "s" / name.format("Fmask"), (2 * (light[0] > 0.4)).astype("u1"))
    assert reads(tmp_path / "s")["CLOUDMASK_LEVEL"] == "L2A"
    flags = read(jobs.binarize(tmp_path / "s", tmp_path / "b.tif").output)
    assert np.array_equal(flags, light[0] > 0.4)


def test_any_sensor_with_named_bands_and_a_scale(light, tmp_path, reads):
    light += 0.1
    known = {"bands": "blue,green,red,nir", "bands_read": 4}
    reads(write(tmp_path / "s.tif", (light[:4] * 20_000).astype("u2")), scale=20_000, **known)
    stored = np.rint(light[:4] * 1e4).astype("u2")
    reads(write(tmp_path / "s.tif", stored), sensor="other", **known)
    reads(write(tmp_path / "1_3B_AnalyticMS_SR.tif", stored), **known)


def test_cloud_in_real_products_agrees_with_their_own_masks(data, tmp_path):
    products = sorted(data.glob("products/landsat/*_02_T?"))
    assert len(products) == 5
    for product in products:
        mask = jobs.predict(product, tmp_path / "m.tif").output
        result = jobs.compare(product, mask, tmp_path / "r.html", grouping="cloud")
        # In one, QA_PIXEL was thinned to pixels of 4 km, and the bands were averaged to them.
        floor = 0.74 if "098084" in product.name else 0.8
        assert result.maskers[0].pool.accuracy > floor, product.name


def test_landsat_with_the_band_names_of_stac(light, tmp_path, reads):
    stored, names = (
        np.rint((light[:4] + 0.2) / 2.75e-5).astype("u2"),
        ["blue", "green", "red", "nir08"],
    )
    reads(write(tmp_path / f"{L2}_export.tif", stored, names), 4)


def test_a_name_that_speaks_of_two_sensors_decides_nothing(light, tmp_path, reads):
    scene = write(
        tmp_path / "S2_vs_landsat8.tif", light[[0, 1, 2, 2, 3]], ["B2", "B3", "B4", "B5", "B8"]
    )
    with pytest.raises(CloudmaskError, match="--sensor"):
        reads(scene, 4)
    reads(scene, 4, sensor="sentinel2")
