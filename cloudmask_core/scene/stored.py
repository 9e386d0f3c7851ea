"""A scene's values as they are stored, on one grid, with what describes them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster.files import open_raster, reading
from cloudmask_core.raster.grid import Grid
from cloudmask_core.raster.remote import name_of
from cloudmask_core.raster.stream import Strips
from cloudmask_core.raster.taps import nearest
from cloudmask_core.scene.product import QUANTIFICATION, Product
from cloudmask_core.scene.scene import band_grids
from cloudmask_core.scene.values import THEIA_NODATA


class Stored(ExitStack):
    """One raster with all its bands. Ask for rows from top to bottom."""

    def __init__(self, path: Path | str, pixel_size: float | None) -> None:
        super().__init__()
        self._dataset = dataset = self.enter_context(open_raster(path))
        self.name, self.files = name_of(path), list(dataset.files)
        self.grid = Grid.of(dataset, pixel_size)
        kinds = zip(dataset.indexes, dataset.colorinterp, strict=True)
        self._indexes = [index for index, kind in kinds if kind != ColorInterp.alpha]
        if not self._indexes or len(set(dataset.dtypes)) > 1:
            raise CloudmaskError(f"The bands of {self.name} are missing or of several types.")
        self.dtype = np.dtype(dataset.dtypes[0])
        usual = np.nan if self.dtype.kind == "f" else 0
        self.nodata = usual if dataset.nodata is None else dataset.nodata
        self.tags = dataset.tags()
        self.bands: list[dict[str, Any]] = [
            {
                "name": dataset.descriptions[index - 1] or "",
                "scale": dataset.scales[index - 1],
                "offset": dataset.offsets[index - 1],
                "unit": dataset.units[index - 1] or "",
                "tags": {k: v for k, v in dataset.tags(index).items() if "STATISTICS" not in k},
            }
            for index in self._indexes
        ]

    def read(self, top: int, bottom: int) -> Array:
        """Return rows (bands, rows, columns), with `nodata` under the file's own mask."""
        window = Window(0, top, self.grid.width, bottom - top)
        with reading(self.name):
            values: Array = self._dataset.read(self._indexes, window=window)
            if MaskFlags.per_dataset in self._dataset.mask_flag_enums[0]:
                values[:, self._dataset.read_masks(1, window=window) == 0] = self.nodata
        return values

    def strips(self) -> Strips:
        """Return the rows in strips that decode each stored tile once."""
        tile = self._dataset.block_shapes[0][0]
        return Strips(self.read, 0, self.grid.height, min(-(-64 // tile) * tile, 1024))


class StoredProduct(ExitStack):
    """A product's band files as one raster on the finest grid. Coarser pixels are repeated."""

    def __init__(self, product: Product, names: list[str], pixel_size: float | None) -> None:
        super().__init__()
        self.name, self.files = product.name, product.files
        grids = band_grids(product, names, pixel_size)
        self.grid = min(grids.values(), key=lambda grid: abs(grid.transform.determinant))
        files = [self.enter_context(Stored(product.bands[n].path, pixel_size)) for n in names]
        self.dtype = np.result_type(*(file.dtype for file in files))
        self.nodata = THEIA_NODATA if product.zero_is_valid else files[0].nodata
        self.tags = {"CLOUDMASK_LEVEL": product.level.upper()} if product.level else {}
        self.bands = [file.bands[0] | {"name": n} for n, file in zip(names, files, strict=True)]
        if declared := product.declared:
            for band in self.bands:
                band["scale"] = 1 / declared.quantification
                band["offset"] = declared.offsets[band["name"]] / declared.quantification
        self._parts = [(f, f.strips(), grids[n]) for n, f in zip(names, files, strict=True)]

    def read(self, top: int, bottom: int) -> Array:
        """Return rows (bands, rows, columns)."""
        out = np.empty((len(self.bands), bottom - top, self.grid.width), self.dtype)
        for plane, (file, strips, grid) in zip(out, self._parts, strict=True):
            to = self.grid.pixels_in(grid)
            wanted = nearest(top, bottom, to.e, to.f), nearest(0, self.grid.width, to.a, to.c)
            rows, columns = wanted[0].clip(0, grid.height - 1), wanted[1].clip(0, grid.width - 1)
            values = strips.rows(rows[0], rows[-1] + 1)[0]
            plane[:] = values.take(columns, axis=1)[rows - rows[0]]
            if file.nodata != self.nodata and not (self.nodata == THEIA_NODATA and not file.nodata):
                plane[(plane == file.nodata) | np.isnan(plane)] = self.nodata
            plane[rows != wanted[0]] = plane[:, columns != wanted[1]] = self.nodata
        return out


def declare_offset(scene: Stored | StoredProduct, offset: float) -> None:
    """Record a user's word on the offset as each band's scale and offset."""
    for band in scene.bands:
        band["scale"], band["offset"] = 1 / QUANTIFICATION, offset / QUANTIFICATION
