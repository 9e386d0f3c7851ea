"""A scene's stored values for a copy, described as every other job would read them."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.choices import BANDS, DEFAULT_BANDS
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster.files import located
from cloudmask_core.scene.clues import OFFSET_TAG
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.finding import SceneName, find_product, only_file
from cloudmask_core.scene.product import QUANTIFICATION, Product, Radiometry
from cloudmask_core.scene.scene import SceneOptions, check_bands
from cloudmask_core.scene.seams import Seams
from cloudmask_core.scene.stored import Stored, StoredProduct
from cloudmask_core.scene.values import NOTHING_HIDDEN, as_floats, screen

log = logging.getLogger(__name__)


class SceneCopy(ExitStack):
    """`stored` has the names, scale and offset that a copy should carry.

    A raster that is no scene, or whose radiometry cannot be told, keeps its own tags.
    """

    def __init__(
        self, scene: SceneName, wanted: Sequence[str] | None, options: SceneOptions
    ) -> None:
        super().__init__()
        self.stored: Stored | StoredProduct
        self._radiometry: Radiometry | None = None
        self._seams: Seams | None = None
        if not (raster := only_file(scene)):
            product: Product | None = (whole := find_product(scene, options))
            names = list(wanted or filter(whole.bands.__contains__, BANDS))
            check_bands(whole, names or DEFAULT_BANDS, stand_ins=False)
            self.stored = self.enter_context(StoredProduct(whole, names, options.pixel_size))
            self._places = {name: place for place, name in enumerate(names)}
        elif wanted:
            raise CloudmaskError(
                "--use-bands is for products: a single raster keeps all its bands."
            )
        else:
            product = _as_product(scene, options)
            named = {file.index: band for band, file in product.bands.items()} if product else {}
            self.stored = self.enter_context(Stored(located(raster), options.pixel_size, named))
            indexes = [band["index"] for band in self.stored.bands]
            self._places = {band: indexes.index(index) for index, band in named.items()}
            for band, place in self._places.items() if options.bands else ():
                self.stored.bands[place]["name"] = band
        if product:
            self._describe(product, options)
        elif options.given_offset is not None or options.scale:
            raise CloudmaskError(
                f"--offset and --scale need the bands of {self.stored.name}: give --bands too."
            )
        if level := (
            product and product.level if options.level.lower() == "auto" else options.level
        ):
            self.stored.tags["CLOUDMASK_LEVEL"] = level.upper()

    def _describe(self, product: Product, options: SceneOptions) -> None:
        given = options.given_offset, options.given_quantification
        try:
            self._radiometry, _, mixed = examine(product, [], list(self._places), *given)
        except CloudmaskError as error:
            if given != (None, None):
                raise
            log.warning("The copy gets no new scale or offset. %s", error)
            return
        found, grid = self._radiometry, self.stored.grid
        for name, place in self._places.items():
            self.stored.bands[place]["scale"] = 1 / found.quantification
            self.stored.bands[place]["offset"] = found.offsets[name] / found.quantification
        self.stored.tags[OFFSET_TAG] = f"{found.offset_of(next(iter(self._places))):g}"
        self._seams = Seams(product.name, grid.height, grid.width) if mixed else None

    def read(self, top: int, bottom: int) -> tuple[Array, Array]:
        """Return rows (bands, rows, columns), and which pixels are data in some band."""
        values, nodata = self.stored.read(top, bottom), self.stored.nodata
        main = [band for band in self._places if band in DEFAULT_BANDS] or list(self._places)
        if not (self._radiometry and main):
            return values, ((values != nodata) & (values == values)).any(axis=0)
        planes = values[[self._places[band] for band in main]]
        tags = as_floats(np.full(len(main), nodata or np.nan))
        screen(planes, NOTHING_HIDDEN, tags, main, [True] * len(main), self._radiometry)
        if self._seams:
            scale = QUANTIFICATION / self._radiometry.quantification
            self._seams.see(top, dict(zip(main, planes, strict=True)), scale)
        return values, planes.any(axis=0)

    def check_for_seams(self) -> None:
        """Once all is read, refuse a mosaic that the recorded offset would be wrong for."""
        if self._seams:
            self._seams.check()


def _as_product(scene: SceneName, options: SceneOptions) -> Product | None:
    try:
        return find_product(scene, options)
    except CloudmaskError:
        if options.bands:
            raise
        return None  # such as a picture or an index, which can be masked all the same
