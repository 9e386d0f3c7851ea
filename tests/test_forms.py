"""Band names wherever a file states them, and the forms that stand for a whole scene."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image, TiffImagePlugin
from rasterio.vrt import WarpedVRT
from rasters import SIX_BANDS, about, at, read, write, write_safe
from scipy.io import netcdf_file

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster
from cloudmask_core.scene.band_names import stated_names

FOUR, SHUFFLED = SIX_BANDS[:4], [2, 1, 0, 3]


@pytest.fixture
def values(simulated):
    return simulated[0][:4, :96, :128]


@pytest.fixture
def reads(values, tmp_path):
    """Assert that a scene is read as `values`, and return the tags of that."""

    def check(scene, expected=values, **options):
        stack = jobs.features(scene, tmp_path / "out/f.tif", features="S", **options).output
        np.testing.assert_allclose(read(stack), expected / 1e4, atol=1e-6)
        return about(stack)

    return check


def band_files(folder, values, pattern="{}.tif", **options):
    return [
        write(folder / pattern.format(b), v, **options) for b, v in zip(FOUR, values, strict=True)
    ]


def write_vrt(path, files, more=""):
    """As gdalbuildvrt -separate writes it."""
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{n}"><ComplexSource>'
        f"<SourceFilename>{file}</SourceFilename>{more}</ComplexSource></VRTRasterBand>"
        for n, file in enumerate(files, 1)
    )
    place = f"<SRS>EPSG:32631</SRS><GeoTransform>{str(at().to_gdal())[1:-1]}</GeoTransform>"
    path.write_text(f'<VRTDataset rasterXSize="128" rasterYSize="96">{place}{bands}</VRTDataset>')
    return path


def write_cube(path, dates, days, names=FOUR, axes=("time", "y", "x")):
    with netcdf_file(path, "w") as cube:
        y, x = (np.arange(side) + 0.5 for side in dates[0].shape[1:])
        for axis, points in ("time", days), ("y", at().f - 30 * y), ("x", at().c + 30 * x):
            cube.createDimension(axis, len(points))
            cube.createVariable(axis, "d", (axis,))[:] = points
        cube.variables["time"].units = "days since 2022-1-1"
        cube.createVariable("crs", "c", ()).crs_wkt = rasterio.CRS.from_epsg(32631).to_wkt()
        for name, planes in zip(names, np.swapaxes(dates, 0, 1), strict=True):
            variable = cube.createVariable(name, "h", axes)
            order = [("time", "y", "x").index(axis) for axis in axes]
            variable[:], variable.grid_mapping = planes.transpose(order), "crs"
    return path


@pytest.mark.parametrize("key", ["DESCRIPTION", "BANDNAME", "long_name"])
def test_names_in_tags(values, tmp_path, reads, key):
    with rasterio.open(scene := write(tmp_path / "s.tif", values[SHUFFLED]), "r+") as dataset:
        for index, band in enumerate(SHUFFLED, 1):
            dataset.update_tags(index, **{key: FOUR[band]})
    reads(scene)


@pytest.mark.parametrize("wavelengths", ["665, 560, 490, 842", "0.655, 0.561, 0.482, 0.865"])
def test_envis_wavelengths_gain_and_offset(values, tmp_path, reads, wavelengths):
    with rasterio.Env(GDAL_PAM_ENABLED="NO"):
        scene = write(tmp_path / "s.bsq", values[SHUFFLED] + 1000, driver="ENVI")
    with (tmp_path / "s.hdr").open("a") as header:
        header.write(f"wavelength = {{{wavelengths}}}\n")
        header.write(f"data gain values = {{{'0.0001, ' * 3}0.0001}}\n")
        header.write(f"data offset values = {{{'-0.1, ' * 3}-0.1}}\n")
    assert reads(scene)["CLOUDMASK_OFFSET_SOURCE"] == "the file's scale and offset"


def test_snaps_geotiff(tmp_path):
    info = "<Spectral_Band_Info><BAND_NAME>B{}</BAND_NAME></Spectral_Band_Info>"
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    directory[65_000] = "".join(info.format(n) for n in (4, 3, 2, 8))
    # Pillow writes four bytes a pixel at most, so the tag is what is tested here.
    Image.new("RGBA", (8, 8)).save(tmp_path / "s.tif", tiffinfo=directory)
    with Raster(tmp_path / "s.tif") as raster:
        assert stated_names(raster) == ["B4", "B3", "B2", "B8"]


def test_snaps_product_with_its_angles(values, tmp_path, reads):
    for name, plane in zip(
        ("B2", "B3", "B4", "B8", "view_zenith_B2"), [*values, values[0]], strict=True
    ):
        write(tmp_path / f"in/s.data/{name}.img", plane, driver="ENVI")
    (tmp_path / "in/s.dim").write_text('<Dimap_Document><DATA_FILE_PATH href="s.data/B2.hdr"/>')
    reads(tmp_path / "in/s.dim")
    assert jobs.predict_folder(tmp_path / "in", tmp_path / "masks").masked == 1


def test_a_vrt_and_a_warp_of_it_are_named_by_their_sources(values, tmp_path, reads):
    files = band_files(tmp_path / "b", values, "T33TVL_20210601T100000_{}_10m.tif")
    stack = write_vrt(tmp_path / "s.vrt", [files[n] for n in SHUFFLED])
    assert reads(stack)["CLOUDMASK_DATE"] == "2021-06-01"
    with rasterio.open(stack) as source, WarpedVRT(source) as warped:
        rasterio.shutil.copy(warped, tmp_path / "warp.vrt", driver="VRT")
    reads(tmp_path / "warp.vrt")


def test_every_way_into_a_safe(values, tmp_path, reads):
    safe = write_safe(tmp_path, {b: (30, v + 1000) for b, v in zip(FOUR, values, strict=True)})
    files = sorted(safe.rglob("*.jp2"))
    driver = f"SENTINEL2_L2A:{safe}/MTD_MSIL2A.xml:10m:EPSG_32631"
    for scene in files[0], *files[0].parents[:4], driver, write_vrt(tmp_path / "s.vrt", files):
        assert reads(scene)["CLOUDMASK_OFFSET_SOURCE"] == "the product's XML"
    rescaled = write_vrt(tmp_path / "s.vrt", files, "<ScaleOffset>-1000</ScaleOffset>")
    assert reads(rescaled)["CLOUDMASK_OFFSET"] == "0"


def test_a_safe_of_the_oldest_layout(values, tmp_path, reads):
    safe = tmp_path / "S2A_OPER_PRD_MSIL1C_PDMC_20160601T100000.SAFE"
    for tile in "T31TEL", "T31TEM":
        name = f"S2A_OPER_MSI_L1C_TL_SGS__20160601T120000_A004915_{tile}"
        band_files(safe / f"GRANULE/{name}_N02.02/IMG_DATA", values + 900, name + "_{}.tif")
        (safe / "S2A_OPER_MTD_SAFL1C_PDMC_20160601T100000.xml").touch()
        if tile == "T31TEL":
            reads(safe, values + 900)
    with pytest.raises(CloudmaskError, match="holds 2 tiles"):
        reads(safe)
    assert jobs.predict_folder(safe, tmp_path / "masks").masked == 2


def test_one_band_stands_for_its_own_scene_among_others(values, tmp_path, reads):
    first = band_files(tmp_path / "in", values, "2021-06-01_{}.tif")
    band_files(tmp_path / "in", values[:, ::-1], "2021-06-11_{}.tif")
    reads(first[2])
    for scenes in tmp_path / "in", tmp_path / "in/*.tif":
        assert jobs.predict_folder(scenes, tmp_path / "masks").masked == 2


def test_bands_as_people_type_them(values, tmp_path, reads):
    scene = write(tmp_path / "s.tif", np.concatenate([values, values[:2]]))
    reads(scene, bands="2, 3, 4, 8, AOT, WVP")
    reads(scene, bands="2,3,4,5,-,-", sensor="landsat")
    with pytest.raises(CloudmaskError, match="A - skips a band"):
        reads(scene, bands="2,3,4,8,NDVI,-")


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 1, 0, 3], [3, 2, 1, 0]])
def test_the_error_proposes_the_order_of_unnamed_bands(simulated, tmp_path, reads, order):
    with pytest.raises(CloudmaskError, match="--bands " + ",".join(FOUR[n] for n in order)):
        reads(write(tmp_path / "s.tif", simulated[0][order]))


def test_a_cube_is_a_scene_for_each_date(values, tmp_path, reads):
    assert reads(write_cube(tmp_path / "one.nc", [values], [3]))["CLOUDMASK_DATE"] == "2022-01-04"
    dates = [values, values[:, ::-1], values]
    cube = write_cube(tmp_path / "s.nc", dates, [3, 13, 13.5], ("blue", "green", "red", "nir"))
    with pytest.raises(CloudmaskError, match=r"holds 3 scenes.*s.nc\|scene=2022-01-04"):
        reads(cube)
    reads(f"{cube}|scene=2022-01-14", dates[1])
    result = jobs.predict_folder(cube, tmp_path / "masks")
    names = [Path(scene.mask).name for scene in result.scenes]
    assert names == [f"s_2022-01-{day}_mask.tif" for day in ("04", "14", "14_2")]
    assert {s.status for s in jobs.predict_folder(cube, tmp_path / "masks").scenes} == {"kept"}


def test_a_zarr_store(values, tmp_path, reads):
    def put(name, array, axes, **attributes):
        (folder := tmp_path / "store" / name).mkdir(parents=True)
        shapes = {"shape": array.shape, "chunks": array.shape, "dtype": array.dtype.str}
        plain = {"zarr_format": 2, "order": "C"} | dict.fromkeys(
            ["compressor", "filters", "fill_value"]
        )
        (folder / ".zarray").write_text(json.dumps(shapes | plain))
        (folder / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": axes, **attributes}))
        (folder / ".".join("0" * array.ndim)).write_bytes(array.tobytes())

    put("time", np.array([3, 13]), ["time"], units="days since 2022-01-01 10:00:00")
    for name, plane in zip(FOUR, values, strict=True):
        put(name, np.stack([plane[::-1], plane]), ["time", "y", "x"])
    (tmp_path / "store/.zgroup").write_text('{"zarr_format": 2}')
    reads(f"{tmp_path / 'store'}|scene=2022-01-14", pixel_size=30)
    assert jobs.predict_folder(tmp_path / "store", tmp_path / "masks", pixel_size=30).masked == 2
    (tmp_path / "store/B02/0.0.0").write_bytes(np.stack([values[0]] * 2).tobytes())
    again = jobs.predict_folder(tmp_path / "store", tmp_path / "masks", pixel_size=30)
    assert again.scenes[0].status == "masked"


def item(name, href, **more):
    assets = {band: {"href": href.format(band), **more} for band in FOUR}
    return {"stac_version": "1.1.0", "id": name, "properties": {}, "assets": assets}


def test_an_item_beside_its_downloaded_bands_with_the_offset_of_stac_1_1(values, tmp_path, reads):
    path = tmp_path / "s/item.json"
    path.parent.mkdir()
    path.write_text(json.dumps(item("x", "s3://eodata/x/{}.tif", bands=[{"raster:offset": -0.1}])))
    with pytest.raises(CloudmaskError, match="needs a login: download them beside the item"):
        reads(path)
    band_files(path.parent, values + 1000)
    assert reads(path)["CLOUDMASK_OFFSET_SOURCE"] == "the STAC item"


def test_a_collection_of_items_is_many_scenes(values, tmp_path, reads):
    for name, own in ("a", values), ("b", values[:, ::-1]):
        band_files(tmp_path / name, own)
    items = [item(name, name + "/{}.tif") for name in "ab"]
    (path := tmp_path / "items.json").write_text(json.dumps({"features": items}))
    reads(f"{path}|scene=b", values[:, ::-1])
    assert jobs.predict_folder(path, tmp_path / "masks").masked == 2


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("s.7z", "unpack it"),
        ("s.hdf", "an HDF file"),
        ("s.hdr", "give the raster"),
        ("s.npy", "mask_array"),
        ("s.xyzw", "convert it to GeoTIFF"),
        ("S2A.zarr/measurements/.zgroup", "EOPF"),
    ],
)
def test_a_form_that_is_not_read_is_named_and_not_called_damaged(tmp_path, reads, name, words):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(range(99)))
    with pytest.raises(CloudmaskError, match=words) as caught:
        reads(tmp_path / name.partition("/")[0])
    assert "damaged" not in str(caught.value).replace(str(tmp_path), "")


def test_scl_in_a_stack_and_a_theia_zip_are_masks(values, tmp_path):
    scl = (np.arange(values[0].size, dtype="u2") % 11 + 1).reshape(1, *values.shape[1:])
    stack = write(tmp_path / "s.tif", np.concatenate([values, scl]), (*FOUR, "SCL"))
    flags = read(jobs.binarize(stack, tmp_path / "b.tif").output)
    assert np.array_equal(flags, np.select([scl == 1, np.isin(scl, (3, 8, 9, 10))], [255, 1])[0])
    write(tmp_path / "t/X/MASKS/X_CLM_R1.tif", np.uint8([[0, 3, 0]]))
    write(tmp_path / "t/X/MASKS/X_EDG_R1.tif", np.uint8([[0, 0, 1]]))
    theia = shutil.make_archive(tmp_path / "theia", "zip", tmp_path / "t")
    assert read(jobs.binarize(theia, tmp_path / "b.tif").output).tolist() == [[0, 1, 255]]


@pytest.mark.parametrize(
    "stored", [np.float32([[0, 0.399, 0.4, 0.5, 1]]), np.uint8([[0, 39, 40, 50, 100]])]
)
def test_a_raster_of_probabilities_is_cut_where_the_legend_says(tmp_path, stored):
    def cut(legend):
        mask = write(tmp_path / "p.tif", stored)
        return read(jobs.binarize(mask, tmp_path / "b.tif", legend=legend).output).tolist()

    assert cut("probability") == [[0, 0, 0, 1, 1]]
    assert cut("probability,40-100=cloud") == [[0, 0, 1, 1, 1]]


def test_nothing_in_a_folder_of_many_band_files_is_left_out_or_done_twice(values, tmp_path):
    for name in "red_river", "green_river":
        band_files(tmp_path / "in", values, name + "_{}.tif")
    band_files(tmp_path / "in", values, "short_{}.tif")[2].unlink()
    band_files(tmp_path / "in/sub", values)
    write(tmp_path / "in/stack.tif", values, FOUR)
    for _ in range(2):  # the second time, the masks lie among the bands
        result = jobs.predict_folder(tmp_path / "in", tmp_path / "in")
        assert (result.masked, result.failed) == (4, 1)


def test_two_steps_of_one_time_are_two_scenes(values, tmp_path, reads):
    cube = write_cube(tmp_path / "s.nc", [values, values[:, ::-1]], [3, 3])
    reads(f"{cube}|scene=2022-01-04")
    reads(f"{cube}|scene=2022-01-04_2", values[:, ::-1])


@pytest.mark.parametrize("axes", [("time", "x", "y"), ("y", "x", "time")])
def test_a_cube_whose_axes_are_in_another_order_is_refused(values, tmp_path, reads, axes):
    with pytest.raises(CloudmaskError, match="transpose"):
        reads(write_cube(tmp_path / "s.nc", [values] * 3, [1, 2, 3], axes=axes))
