"""`polygons`: a mask as a layer."""

import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.features import rasterize
from rasters import at, files_in, write_labels, write_mask

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError


def features(path):
    meta, _, shapes, (names, areas) = pyogrio.raw.read(path)
    assert list(meta["fields"]) == ["class", "area_m2"]
    return shapely.from_wkb(shapes), names, areas


def test_the_polygons_are_the_masks_cloud_and_shadow(labels, simulated, tmp_path):
    result = jobs.polygons(labels, tmp_path / "p.gpkg")
    shapes, names, areas = features(result.output)
    assert shapely.is_valid(shapes).all()
    assert pyogrio.read_info(result.output)["crs"] == "EPSG:32631"
    for code, name in {2: "low cloud", 3: "high cloud", 4: "cloud shadow"}.items():
        burnt = rasterize(shapes[names == name], (256, 256), transform=at())
        assert np.array_equal(burnt, simulated[1] == code)
        assert areas[names == name].sum() == result.areas[name] == 900 * burnt.sum()
    assert files_in(tmp_path) == {"p.gpkg"}


def test_a_legend_a_buffer_and_a_least_area(tmp_path):
    codes = np.zeros((9, 9))
    codes[1:3, 1:3], codes[7, 7] = 1, 1
    mask, out = write_mask(tmp_path / "m.tif", codes), tmp_path / "p.gpkg"
    assert jobs.polygons(mask, out, legend="binary", min_area=1000).areas == {"cloud": 3600}
    assert jobs.polygons(mask, out, legend="binary", buffer=30).areas["buffer"] == 12 * 900
    with pytest.raises(CloudmaskError, match=r"must end in \.gpkg"):
        jobs.polygons(mask, tmp_path / "p.shp", legend="binary")


def test_a_clear_mask_gives_an_empty_layer_and_degrees_give_metres(tmp_path):
    clear = write_labels(tmp_path / "m.tif", np.full((4, 4), 5))
    assert not len(features(jobs.polygons(clear, tmp_path / "p.gpkg").output)[0])
    degrees = {"crs": "EPSG:4326", "transform": at().from_gdal(10, 1e-3, 0, 60, 0, -1e-3)}
    cloudy = write_labels(tmp_path / "m.tif", np.full((4, 4), 2), **degrees)
    area = jobs.polygons(cloudy, tmp_path / "p.gpkg").areas["low cloud"]
    assert area == pytest.approx(16 * 111.4 * 55.8, rel=0.01)
