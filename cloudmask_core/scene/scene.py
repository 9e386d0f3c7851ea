"""A product with its bands chosen, and its grid, level and radiometry settled."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from affine import Affine

from cloudmask_core.choices import LEVELS, OFFSETS
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError, check_choice, check_range
from cloudmask_core.raster.grid import Grid, check_pixel_size
from cloudmask_core.raster.reader import Raster
from cloudmask_core.scene.clues import OFFSET_TAG
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.product import BandFile, Product, Radiometry

log = logging.getLogger(__name__)

STAND_INS = {"B08": "B8A"}


@dataclass(frozen=True)
class SceneOptions:
    """What a user may say about a scene whose files do not."""

    bands: str | Sequence[str] | None = None
    offset: str | int = "auto"
    level: str = "auto"
    pixel_size: float | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        check_choice("--offset", str(self.offset).lower(), OFFSETS)
        check_choice("--level", self.level.lower(), LEVELS)
        check_pixel_size(self.pixel_size)
        check_range("--scale", self.scale, 1e-6, 1e6)

    @property
    def given_offset(self) -> float | None:
        """The user's offset, if any."""
        return None if str(self.offset).lower() == "auto" else float(self.offset)

    @property
    def given_quantification(self) -> float | None:
        """The value that the user says is a reflectance of 1. 0.0001 means the same as 10000."""
        return self.scale and round(max(self.scale, 1 / self.scale), 2)


def where_unproved[T](attempt: Callable[[str | int], T], offset: str | int) -> T:
    """Open one scene of many: the user's offset serves only if its own cannot be told."""
    try:
        return attempt("auto")
    except OffsetUnknownError:
        if str(offset).lower() == "auto":
            raise
    return attempt(offset)


@dataclass(frozen=True)
class Band:
    """Where a band is. `name` is its own, which for a stand-in is not the one it serves under."""

    name: str
    file: BandFile
    grid: Grid
    required: bool


@dataclass(frozen=True)
class Scene:
    """The bands in use, by the name they serve under. `grid` is that of the finest.

    A scene `may_be_mixed` if its offset was told from patches alone, so that whoever reads it must
    look out for the seam of a mosaic.
    """

    product: Product
    bands: Mapping[str, Band]
    grid: Grid
    level: str | None
    radiometry: Radiometry
    tags: Mapping[str, str]
    may_be_mixed: bool


def serving_band(product: Product, band: str) -> str | None:
    """Return the product's band that serves as `band`, if any does."""
    return next((name for name in (band, STAND_INS.get(band)) if name in product.bands), None)


def check_bands(product: Product, bands: Sequence[str], stand_ins: bool = True) -> None:
    """Refuse a product that lacks one of these bands."""
    absent = [band for band in bands if band not in product.bands]
    if missing := [band for band in absent if not (stand_ins and serving_band(product, band))]:
        raise CloudmaskError(
            f"{product.name} lacks {', '.join(missing)}; "
            f"it has {', '.join(sorted(product.bands)) or 'no band image'}."
        )


def open_scene(
    product: Product, required: Sequence[str], optional: Sequence[str], options: SceneOptions
) -> Scene:
    """Settle everything about a scene that does not depend on the block being read."""
    check_bands(product, required)
    serving = {b: name for b in (*required, *optional) if (name := serving_band(product, b))}
    stand_ins = [f"{name} stands in for {band}" for band, name in serving.items() if name != band]
    for note in stand_ins:
        log.info("%s: %s, which is missing.", product.name, note)

    grids = band_grids(product, list(serving.values()), options.pixel_size)
    needed = [serving[band] for band in required]
    radiometry, unusable, may_be_mixed = examine(
        product, needed, list(serving.values()), options.given_offset, options.given_quantification
    )
    bands = {
        band: Band(name, product.bands[name], grids[name], band in required)
        for band, name in serving.items()
        if name not in unusable
    }
    level = product.level if options.level.lower() == "auto" else options.level.lower()
    tags = _decisions(product, bands, radiometry, level)
    if stand_ins:
        tags["CLOUDMASK_STAND_IN"] = ", ".join(stand_ins)
    finest = min((b.grid for b in bands.values()), key=lambda grid: abs(grid.transform.determinant))
    return Scene(product, bands, finest, level, radiometry, tags, may_be_mixed)


def _decisions(
    product: Product, bands: Mapping[str, Band], radiometry: Radiometry, level: str | None
) -> dict[str, str]:
    """Log what was decided, and return it as tags for the output."""
    offsets = "/".join(dict.fromkeys(f"{radiometry.offset_of(b.name):g}" for b in bands.values()))
    name, scale = level.upper() if level else "unknown", f"{radiometry.quantification:g}"
    log.info(
        "%s: level %s; scale %s; offset %s, from %s.",
        *(product.name, name, scale, offsets, radiometry.source),
    )
    return {
        "CLOUDMASK_SCENE": product.name,
        "CLOUDMASK_LEVEL": name,
        "CLOUDMASK_SCALE": scale,
        OFFSET_TAG: offsets,
        "CLOUDMASK_OFFSET_SOURCE": radiometry.source,
    }


def band_grids(product: Product, bands: Sequence[str], pixel_size: float | None) -> dict[str, Grid]:
    """Return each band's grid. A file with no georeferencing takes its extent from the others."""
    by_path = {}
    for path in dict.fromkeys(band.path for band in product.bands.values()):
        with Raster(path) as dataset:
            by_path[path] = Grid.of(dataset, pixel_size)
            if "uint8" in (
                dataset.dtypes[b.index - 1] for b in product.bands.values() if b.path == path
            ):
                raise CloudmaskError(f"{product.name} holds 8-bit pictures, not reflectance.")
    used = {band: by_path[product.bands[band].path] for band in bands}
    frame = max([*used.values(), *by_path.values()], key=lambda g: (bool(g.crs), g.width))
    if frame.metres is None:
        raise CloudmaskError(
            f"{product.name} has no georeferencing: "
            "give its pixel size in metres with --pixel-size."
        )
    return {band: _placed(grid, frame, f"{band} of {product.name}") for band, grid in used.items()}


def _placed(grid: Grid, frame: Grid, name: str) -> Grid:
    if grid.transform.is_identity:
        x, y = frame.width / grid.width, frame.height / grid.height
        if abs(x / y - 1) > 2 / min(grid.width, grid.height):
            raise CloudmaskError(f"{name} has no georeferencing, and another shape than the rest.")
        metres = (frame.pixel_metres[0] * x, frame.pixel_metres[1] * y)
        return Grid(
            frame.crs, frame.transform * Affine.scale(x, y), grid.width, grid.height, metres
        )
    to_frame = grid.pixels_in(frame)
    if grid.crs != frame.crs or to_frame.b or to_frame.d or min(to_frame.a, to_frame.e) <= 0:
        raise CloudmaskError(f"{name} has another CRS or orientation than the other bands.")
    if frame.cover(grid.bounds) is None:
        raise CloudmaskError(f"{name} does not overlap the other bands.")
    return grid
