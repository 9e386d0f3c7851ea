"""A scene's values as they are stored, for a copy, with the radiometry that its `Scene` has."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import located
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import name_of
from cloudmask_core.io.stream import Strips
from cloudmask_core.io.taps import nearest
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.finding import SceneName, find_product, only_file
from cloudmask_core.scene.scene import Scene, band_grids, check_bands, open_scene
from cloudmask_core.scene.seams import Seams
from cloudmask_core.scene.values import NOTHING_HIDDEN, THEIA_NODATA, BandSet, as_floats, screen
from cloudmask_core.sensors.missions import DEFAULT_BANDS, QUANTIFICATION, ROLES
from cloudmask_core.sensors.product import BandFile, Product

log = logging.getLogger(__name__)

KEPT_TAGS = ("CLOUDMASK_DATE", "CLOUDMASK_OFFSET")


class Described(NamedTuple):
    """What a band of the copy says of itself."""

    name: str
    scale: float
    offset: float
    unit: str
    tags: dict[str, str]


class SceneCopy(ExitStack):
    """All of a raster's bands, or a product's on the finest grid. Ask for rows from top to bottom.

    A raster that is no scene, or whose radiometry cannot be told, keeps its own tags.
    """

    def __init__(self, source: SceneName, wanted: Sequence[str], options: SceneOptions) -> None:
        super().__init__()
        self.tags: dict[str, str] = {}
        if raster := only_file(source):
            if wanted:
                raise CloudmaskError(f"{spell('use_bands')} is for products: a raster keeps all.")
            product, groups = self._of_raster(source, located(raster), options)
        else:
            product, groups = self._of_product(find_product(source, options), wanted, options)
        self._files = [file for files in groups.values() for file in files]
        self._sets = {grid: self.enter_context(BandSet(files)) for grid, files in groups.items()}
        self._strips = {grid: self._strips_of(bands) for grid, bands in self._sets.items()}
        self.grid = min(groups, key=lambda grid: abs(grid.transform.determinant))
        self.dtype = np.result_type(*(bands.dtype for bands in self._sets.values()))
        tagged = next(iter(self._sets.values())).first.nodata
        usual = np.nan if self.dtype.kind == "f" else 0
        theia = product and product.declared and product.declared.zero_is_valid
        self.nodata = THEIA_NODATA if theia else usual if tagged is None else tagged

        roles = (
            {f: role for role, f in product.bands.items() if f in self._files} if product else {}
        )
        self._order = self._files if raster else sorted(roles, key=lambda f: ROLES.index(roles[f]))
        self._roles = {
            roles[file]: place for place, file in enumerate(self._order) if file in roles
        }
        self._scene = scene = self._opened(product, options)
        self._seams = Seams(self.name, *self.grid.shape) if scene and scene.may_be_mixed else None
        renamed = roles if options.bands or not raster else {}
        self.bands = [self._described(f, roles.get(f), renamed.get(f)) for f in self._order]
        level = (product and product.level) if options.level == "auto" else options.level
        self.tags |= {"CLOUDMASK_LEVEL": level.upper()} if level else {}
        self.tags |= {key: scene.tags[key] for key in KEPT_TAGS if scene and key in scene.tags}

    def _of_raster(
        self, source: SceneName, path: str, options: SceneOptions
    ) -> tuple[Product | None, dict[Grid, list[BandFile]]]:
        try:
            product = find_product(source, options)
        except CloudmaskError:
            if options.bands or options.scale or options.offset != "auto":
                raise
            product = None  # such as a picture or an index, which can be masked all the same
        with Raster(path) as raster:
            self.name, self.files, self.tags = name_of(path), [path], raster.tags()
            every = [BandFile(path, index) for index in raster.indexes]
            named = product.bands.values() if product else ()
            files = [file for file in every if file.index not in raster.alpha or file in named]
            return product, {Grid.of(raster, options.pixel_size): files or every}

    def _of_product(
        self, product: Product, wanted: Sequence[str], options: SceneOptions
    ) -> tuple[Product, dict[Grid, list[BandFile]]]:
        self.name, self.files = product.name, list(map(str, product.files))
        check_bands(product, wanted or list(product.bands) or DEFAULT_BANDS, stand_ins=False)
        groups: dict[Grid, list[BandFile]] = {}
        for role, grid in band_grids(product, wanted or list(product.bands), options).items():
            groups.setdefault(grid, []).append(product.bands[role])
        return product, groups

    def _opened(self, product: Product | None, options: SceneOptions) -> Scene | None:
        try:
            return open_scene(product, [], list(self._roles), options) if product else None
        except CloudmaskError as error:
            if options.scale or options.offset != "auto":
                raise
            log.warning("The copy gets no new scale or offset. %s", error)
            return None

    def _described(self, file: BandFile, role: str | None, name: str | None) -> Described:
        raster = next(s.rasters[file.path] for s in self._sets.values() if file in s.files)
        place = file.index - 1
        scale, offset = raster.scales[place], raster.offsets[place]
        if self._scene and role:
            found = self._scene.radiometry
            scale, offset = 1 / found.quantification, found.offsets[role] / found.quantification
        tags = {key: v for key, v in raster.tags(file.index).items() if "STATISTICS" not in key}
        name = name or raster.descriptions[place] or ""
        return Described(name, scale, offset, raster.units[place] or "", tags)

    def _strips_of(self, bands: BandSet) -> Strips:
        def read(top: int, bottom: int) -> Array:
            values, hidden = bands.read(Window(0, top, bands.first.width, bottom - top))
            values = values.astype(self.dtype, copy=False)
            if hidden.size:
                values[hidden] = self.nodata
            for plane, tag in zip(values, bands.tags, strict=True):
                if tag == tag and tag != self.nodata:
                    plane[plane == tag] = self.nodata
            return values

        tile = bands.first.block_shapes[0][0]
        return Strips(read, 0, bands.first.height, min(-(-64 // tile) * tile, 1024))

    def read(self, top: int, bottom: int) -> tuple[Array, Array]:
        """Return rows (bands, rows, columns), and which pixels are data. Coarse ones repeat."""
        values = np.empty((len(self._order), bottom - top, self.grid.width), self.dtype)
        for grid, bands in self._sets.items():
            to = self.grid.pixels_in(grid)
            wanted = nearest(top, bottom, to.e, to.f), nearest(0, self.grid.width, to.a, to.c)
            rows, columns = wanted[0].clip(0, grid.height - 1), wanted[1].clip(0, grid.width - 1)
            stored = self._strips[grid].rows(rows[0], rows[-1] + 1)
            for file, own in zip(bands.files, stored, strict=True):
                plane = values[self._order.index(file)]
                plane[:] = own if grid == self.grid else own.take(columns, axis=1)[rows - rows[0]]
                plane[rows != wanted[0]] = plane[:, columns != wanted[1]] = self.nodata
        return values, self._valid(values, top)

    def _valid(self, values: Array, top: int) -> Array:
        if not self._scene:
            return np.asarray(((values != self.nodata) & (values == values)).any(axis=0))
        main = [role for role in self._roles if role in DEFAULT_BANDS] or list(self._roles)
        planes, found = values[[self._roles[role] for role in main]], self._scene.radiometry
        tags = as_floats(np.full(len(main), self.nodata or np.nan))
        screen(planes, NOTHING_HIDDEN, tags, main, [True] * len(main), found)
        if self._seams:
            by_role = dict(zip(main, planes, strict=True))
            self._seams.see(top, by_role, QUANTIFICATION / found.quantification)
            if top + values.shape[1] == self.grid.height:
                self._seams.check()
        return np.asarray(planes.any(axis=0))
