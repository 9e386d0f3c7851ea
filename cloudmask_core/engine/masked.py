"""One scene of many, masked where it is needed. The mask waits in a file, and so can be resumed."""

import datetime
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from rasterio.windows import Window, union

from cloudmask_core.arrays import Array
from cloudmask_core.engine import across, resuming
from cloudmask_core.engine.across import Flags, Overview
from cloudmask_core.engine.masker import MODEL_TAG, Masker, output_window, parse_extent
from cloudmask_core.engine.sources import SceneSource
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.output import TILE, create_raster
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.stream import Progress, part_of
from cloudmask_core.masks.codes import Code
from cloudmask_core.options import AreaOptions
from cloudmask_core.scene.estimate import HINT, Hint
from cloudmask_core.scene.scene import Scene, serving_band, where_unproved
from cloudmask_core.sensors.product import Product
from cloudmask_core.timeseries import check


class Region(Protocol):
    """The places that a job needs."""

    def windows(self, grid: Grid, margin: int = 0) -> list[Window]:
        """Return the parts of a grid that hold them, with `margin` pixels around."""


class Box(NamedTuple):
    """The region under a grid, or in a user's extent; with neither, everywhere."""

    grid: Grid | None = None
    extent: str | Sequence[float] | None = None

    def windows(self, grid: Grid, margin: int = 0) -> list[Window]:
        """Return one window, or none."""
        if self.grid is None and self.extent is None:
            return [grid.whole]
        box = (self.grid.bounds, self.grid.crs) if self.grid else parse_extent(self.extent or ())
        return list(filter(None, [grid.cover(*box, margin)]))


@dataclass(frozen=True)
class Listed:
    """What is known of a scene before a pixel is read. `source` is its name for opening."""

    source: str
    product: Product
    grid: Grid
    level: str | None
    hint: Callable[[], Hint]
    is_composite: bool

    @property
    def date(self) -> datetime.date | None:
        """The day on which it was taken."""
        return self.product.date

    def serves(self, band: str) -> bool:
        """Whether it has a band, or one that stands in for it."""
        return serving_band(self.product, band) is not None


@dataclass(frozen=True)
class Masked:
    """The mask lies on `grid`, a part of `whole`. Its overview and flags lie on `cells`."""

    listed: Listed
    scene: Scene
    model: Path
    classes: Mapping[int, str]
    whole: Grid
    grid: Grid
    cells: Grid
    file: Path
    has_overview: bool
    flags: Path | None = None

    @property
    def key(self) -> str:
        """What changes when its codes may."""
        return (self.flags or self.file).stem

    def overview(self) -> Overview:
        """Return its cells, which are read as they are used."""
        path, small = self.file.with_suffix(".npy"), max(self.cells.shape) < 200
        return Overview(self.cells, _held(path) if small else np.asarray(np.load(path, "r")))

    def codes(self, windows: Sequence[Window]) -> Generator[Array]:
        """Yield the mask, with what the check across dates has added, in windows of `grid`."""
        flags = self.flags and Flags(self.cells, np.load(self.flags))
        with Raster(self.file) as raster:
            for window in windows:
                codes = raster.read([1], window)[0]
                yield flags.over(codes, self.grid.crop(window)) if flags else codes

    def finished(self, options: AreaOptions) -> Finished:
        """Return the mask in the extent that is asked for, as a `Masker` gives it."""
        grid = self.whole.crop(output_window(self.scene.grid, options)[1])
        return Finished(self, grid, self.classes, {**self.scene.tags, MODEL_TAG: self.model.name})


@lru_cache(maxsize=64)
def _held(path: Path) -> Array:
    """Each overview is asked for by many dates, and its name is a hash of all that made it."""
    return np.asarray(np.load(path))


class Finished(NamedTuple):
    """A mask that is ready to be written."""

    masked: Masked
    grid: Grid
    classes: Mapping[int, str]
    tags: Mapping[str, str]
    files: Sequence[Path] = ()

    def strips(self, _: object = None) -> Generator[tuple[Window, Array]]:
        """Yield the codes from top to bottom."""
        parts = list(tiles(self.grid.whole, TILE, self.grid.width))
        places = [self.masked.grid.cover(self.grid.crop(part).bounds) for part in parts]
        yield from zip(parts, self.masked.codes(places), strict=True)


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """Give another name to write under, so that a file which is there is whole."""
    yield (draft := path.with_stem(uuid.uuid4().hex))
    draft.replace(path)


def mask_scene(
    listed: Listed,
    region: Region,
    bands: Sequence[str],
    options: AreaOptions,
    work: Path,
    key: str,
    progress: Progress,
) -> Masked:
    """Open a scene with `bands` too, and mask it unless an earlier run left that in `work`."""

    def attempt(offset: str | int) -> Masked:
        masker = Masker.of(listed.source, options.but(offset=offset), bands)
        if not isinstance(source := masker.source, SceneSource):
            raise CloudmaskError(f"{source.name} is a feature stack: give its scene.")
        margin = across.margin(masker.whole, options.buffer)
        windows = region.windows(masker.whole, margin) or [masker.window]
        grid = masker.whole.crop(outer := union(*windows))
        overview = Overview.under(grid, source.work)
        name = resuming.digest(
            [key, resuming.state(listed.source, options), source.tags, windows, listed.source]
        )
        if not (file := work / f"{name[:32]}.tif").exists():
            with (
                appearing(file) as draft,
                create_raster(draft, grid, ["class"], "uint8", Code.NODATA, {}) as raster,
            ):
                for number, window in enumerate(windows):
                    share = part_of(progress, number / len(windows), 1 / len(windows))
                    left, top = window.col_off - outer.col_off, window.row_off - outer.row_off
                    with closing(masker.within(window, share, overview).strips()) as strips:
                        for part, codes in strips:
                            raster.write(codes, 1, Window(left, top + part.row_off, *codes.T.shape))
                np.save(file.with_suffix(".npy"), overview.planes)
        facts = listed, source.scene, masker.model_path, masker.classes
        return Masked(
            *facts, masker.whole, grid, overview.grid, file, set(masker.bands) >= set(check.BANDS)
        )

    with HINT.set(listed.hint):
        return where_unproved(attempt, options.offset)


def checked(
    own: Masked, others: Sequence[tuple[int, Masked]], buffer: float, _: Progress
) -> Masked:
    """Return a scene with its flags, if it gets any, given others that are some days later."""
    name = resuming.digest([own.key, *((gap, other.key) for gap, other in others)])
    if not (file := own.file.with_name(f"{name[:32]}.npy")).exists():
        around = [(gap, other.overview()) for gap, other in others]
        with appearing(file) as draft:
            np.save(draft, across.judged(own.overview(), around, own.classes, buffer).codes)
    return replace(own, flags=file) if np.load(file).any() else own
