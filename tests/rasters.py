"""Small rasters, layers and products, written without the code under test."""

import json
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

ORIGIN = (500_010, 5_000_010)
SIX_BANDS = ("B02", "B03", "B04", "B08", "B11", "B12")


def at(size=30, right=0, down=0):
    """The transform of a grid that starts some metres from the usual corner."""
    return Affine(size, 0, ORIGIN[0] + right, 0, -size, ORIGIN[1] - down)


def write(
    path, values, names=None, transform=None, crs="EPSG:32631", driver="GTiff", tags=None, **profile
):
    values = np.asarray(values)
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": crs, "transform": transform or at()} if crs else {}
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=values.dtype, **place, **profile
    ) as dataset:
        dataset.write(values)
        if names:
            dataset.descriptions = names
        if tags:
            dataset.update_tags(**tags)
    return Path(path)


def write_mask(path, values, **options):
    return write(path, np.asarray(values, np.uint8), **options)


def write_labels(path, values, **options):
    """A raster of our own codes that says so."""
    return write_mask(path, values, tags={"CLOUDMASK_LEGEND": "cloudmask"}, **options)


def read(path):
    with rasterio.open(path) as dataset:
        values = dataset.read()
    return values[0] if len(values) == 1 else values


def about(path):
    """What describes a raster, as one dictionary."""
    with rasterio.open(path) as d:
        more = {"names": d.descriptions, "scales": d.scales, "offsets": d.offsets}
        return {**d.profile, **d.tags(), **more}


def box(left, top, right, bottom, size=30):
    """A polygon around some pixels of the usual grid."""
    corners = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
    return {"type": "Polygon", "coordinates": [[at(size) * corner for corner in corners]]}


def point(column, row, size=30):
    return {"type": "Point", "coordinates": at(size) * (column + 0.5, row + 0.5)}


def write_layer(path, features, crs="EPSG:32631", field="class"):
    """Write (geometry, class) pairs as GeoJSON."""
    collection = {
        "type": "FeatureCollection",
        "crs": {"type": "name", "properties": {"name": crs}},
        "features": [
            {"type": "Feature", "geometry": geometry, "properties": {field: value}}
            for geometry, value in features
        ],
    }
    Path(path).write_text(json.dumps(collection), encoding="utf-8")
    return Path(path)


def write_safe(folder, bands, level="2A", offset=-1000, satellite="S2C", tile=None):
    """Write a product from {band: (pixel size, values)}, in lossless JPEG 2000."""
    safe = Path(folder, f"{satellite}_MSIL{level}_20250101T100000_N0511_R122_T31TEL_X.SAFE")
    listed = ""
    for band, (size, values) in bands.items():
        name = f"R{size}m/T31TEL_X_{band}_{size}m" if level == "2A" else f"T31TEL_X_{band}"
        image = f"GRANULE/L{level}_T31TEL/IMG_DATA/{name}"
        tiling = {"blockxsize": tile, "blockysize": tile, "resolutions": 4} if tile else {}
        lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
        write(safe / f"{image}.jp2", values, transform=at(size), **lossless, **tiling)
        listed += f"<IMAGE_FILE>{image}</IMAGE_FILE>"
    kind, prefix = ("BOA", "BOA_") if level == "2A" else ("RADIO", "")
    offsets = "".join(
        f'<{kind}_ADD_OFFSET band_id="{index}">{offset}</{kind}_ADD_OFFSET>'
        for index in range(13 if offset else 0)
    )
    (safe / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Level-{level}_User_Product xmlns:n1="urn:test"><n1:General_Info>{listed}'
        f"<{prefix}QUANTIFICATION_VALUE>10000</{prefix}QUANTIFICATION_VALUE>{offsets}"
        f"</n1:General_Info></n1:Level-{level}_User_Product>"
    )
    return safe


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*")}
