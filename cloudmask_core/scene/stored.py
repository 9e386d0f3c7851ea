"""A scene's values as they are stored, on one grid, with what describes them."""

from collections.abc import Container
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster.grid import Grid
from cloudmask_core.raster.reader import Raster
from cloudmask_core.raster.remote import name_of
from cloudmask_core.raster.stream import Strips
from cloudmask_core.raster.taps import nearest
from cloudmask_core.scene.product import Product
from cloudmask_core.scene.scene import band_grids
from cloudmask_core.scene.values import THEIA_NODATA


class Stored(ExitStack):
    """One raster with all its bands. Ask for rows from top to bottom.

    An alpha band is left out, unless it is among those to `keep`.
    """

    def __init__(
        self, path: Path | str, pixel_size: float | None, keep: Container[int] = ()
    ) -> None:
        super().__init__()
        self._dataset = dataset = self.enter_context(Raster(path))
        self.name, self.files = name_of(path), list(dataset.files)
        self.grid = Grid.of(dataset, pixel_size)
        self._indexes = [i for i in dataset.indexes if i not in dataset.alpha or i in keep]
        if not self._indexes:
            raise CloudmaskError(f"{self.name} has no band but its alpha.")
        self.dtype = np.result_type(*(dataset.dtypes[index - 1] for index in self._indexes))
        usual = np.nan if self.dtype.kind == "f" else 0
        self.nodata = usual if dataset.nodata is None else dataset.nodata
        self.tags = dataset.tags()
        self.bands: list[dict[str, Any]] = [
            {
                "index": index,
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
        values = self._dataset.read(self._indexes, window)
        if (hidden := self._dataset.hidden(self._indexes, window)) is not None:
            values[:, hidden] = self.nodata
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
        theia = product.declared and product.declared.zero_is_valid
        self.nodata = THEIA_NODATA if theia else files[0].nodata
        self.tags = {"CLOUDMASK_LEVEL": product.level.upper()} if product.level else {}
        self.bands = [file.bands[0] | {"name": n} for n, file in zip(names, files, strict=True)]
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
