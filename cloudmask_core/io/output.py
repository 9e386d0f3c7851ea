"""Outputs that appear whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioError

from cloudmask_core import __version__
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName, check_encoding
from cloudmask_core.io.gdal import as_rasterio_errors
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.origins import files_behind
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.staging import staging_folder
from cloudmask_core.io.stream import THREADS

TILE = 256
PAGES, RASTERS = (".html", ".htm"), (".tif", ".tiff")
SOFTWARE = {"TIFFTAG_SOFTWARE": f"Cloudmask {__version__}"}
SIDECARS = (".aux.xml", ".ovr", ".msk", ".msk.ovr")  # of the file that an output replaces
LONGEST_NAME = 255 - max(map(len, SIDECARS))  # in bytes
Classes = Mapping[int, tuple[str, tuple[int, int, int]]]  # each value's name and colour


class Outputs(ExitStack):
    """Files written out of sight, and moved to their names together if the block succeeds."""

    def __init__(self, inputs: Iterable[PathName | None]) -> None:
        super().__init__()
        self._inputs: list[PathName] = []
        self._staged: dict[Path, Path] = {}
        self.protect(inputs)

    def protect(self, inputs: Iterable[PathName | None]) -> None:
        """Name more files that no output may replace, nor any file that they read from."""
        self._inputs += filter(None, inputs)

    def add(self, path: PathName, suffixes: tuple[str, ...] = ()) -> Path:
        """Claim an output, whose name must end in one of `suffixes`; return where to write it."""
        final = self.check(path, suffixes)
        self._staged[final] = self.enter_context(staging_folder(final.parent)) / final.name
        return self._staged[final]

    def check(self, path: PathName, suffixes: tuple[str, ...] = ()) -> Path:
        """Return an output's full path, or refuse it."""
        final = on_disk(path)
        if final.is_dir():
            raise CloudmaskError(f"The output {path} is a folder: give a file name.")
        if suffixes and final.suffix.lower() not in suffixes:
            raise CloudmaskError(f"The name of the output {path} must end in {suffixes[0]}.")
        if len(os.fsencode(final.name)) > LONGEST_NAME:
            raise CloudmaskError(f"The name of the output {path} is too long.")
        if final in self._staged:
            raise CloudmaskError(f"{path} is given for two outputs: choose another name for one.")
        if final.exists() and any(map(final.samefile, files_behind(self._inputs))):
            raise CloudmaskError(f"The output {path} is also an input: choose another name.")
        try:
            if final.exists():
                final.replace(final)  # which Windows refuses while a program has the file open
        except OSError as error:
            raise _held_open(final, error) from error
        return final

    def add_raster(self, path: PathName) -> Path:
        """Claim a GeoTIFF."""
        check_encoding(on_disk(path))
        return self.add(path, RASTERS)

    def final(self, staged: Path) -> str:
        """Return the name that a file gets on success."""
        return str(staged.parent.with_name(staged.name))

    def final_if(self, staged: Path | None) -> str | None:
        """As `final`, for an output that may not have been asked for."""
        return self.final(staged) if staged else None

    def __exit__(self, kind: Any, error: Any, trace: Any) -> None:
        try:
            if error is None:
                for final, staged in self._staged.items():
                    publish(staged, final)
        finally:
            super().__exit__(kind, error, trace)


def on_disk(path: PathName) -> Path:
    """Return the full path of an output, which cannot be an address or one of GDAL's own."""
    if re.match(r"[/\\]vsi\w+[/\\?]|\w\w+:[/\\]", str(path)):
        raise CloudmaskError(f"The output {path} is not a path on this computer: give one that is.")
    return Path(path).resolve()


def is_ours(path: Path) -> bool:
    """Whether Cloudmask wrote a raster."""
    with suppress(CloudmaskError), Raster(path) as raster:
        return bool(raster.tags().get("TIFFTAG_SOFTWARE", "").startswith("Cloudmask "))
    return False


def _held_open(path: Path, error: OSError) -> CloudmaskError:
    return CloudmaskError(
        f"Cannot replace {path} ({error.strerror}): close it, or remove its layer from QGIS, or "
        "choose another name."
    )


def publish(staged: Path, final: Path) -> None:
    """Move a finished file to its name, with the files that describe it."""
    try:
        staged.replace(final)
    except OSError as error:
        raise _held_open(final, error) from error
    for suffix in SIDECARS:
        if (sidecar := Path(f"{staged}{suffix}")).exists():
            sidecar.replace(f"{final}{suffix}")
        else:
            Path(f"{final}{suffix}").unlink(missing_ok=True)
    # Erdas pyramids are named without the .tif, so only GDAL can tell whose they are.
    if final.with_suffix(".aux").exists() or Path(f"{final}.aux").exists():
        with suppress(CloudmaskError):
            with Raster(final) as raster:
                stale = [file for file in raster.files if file.lower().endswith((".aux", ".rrd"))]
            for file in stale:
                os.remove(file)


def strip_height(halo: int) -> int:
    """Return the rows of a strip of whole tiles that is at least as tall as its two halos."""
    return TILE * (1 + 2 * halo // TILE)


def check_space(path: Path, size: float) -> None:
    """Refuse to start a file of `size` bytes that its disk has no room for."""
    free = shutil.disk_usage(path.parent).free
    if size > free:
        raise CloudmaskError(
            f"{path.name} needs {size / 1e6:,.0f} MB, but its disk has {free / 1e6:,.0f} MB free."
        )


@contextmanager
def create_raster(
    path: Path,
    grid: Grid,
    names: Iterable[str],
    dtype: str,
    nodata: float | None,
    tags: Mapping[str, str],
    **options: Any,
) -> Iterator[Any]:
    """Open a tiled GeoTIFF for writing, with one named band for each of `names`."""
    names = tuple(names)
    profile = {
        "driver": "GTiff",
        "crs": grid.crs,
        "transform": None if grid.transform.is_identity else grid.transform,
        "tiled": True,
        "blockxsize": TILE,
        "blockysize": TILE,
        "interleave": "band",
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "if_safer",
        "num_threads": THREADS.get(),
    }
    try:
        with (
            as_rasterio_errors(),
            rasterio.open(
                path,
                "w",
                width=grid.width,
                height=grid.height,
                count=len(names),
                dtype=dtype,
                nodata=nodata,
                **profile | options,
            ) as dataset,
        ):
            dataset.descriptions = names
            texts = {name: text.encode(errors="replace").decode() for name, text in tags.items()}
            dataset.update_tags(**texts | SOFTWARE)
            yield dataset
        check_whole(path)
    except (RasterioError, EOFError) as error:
        raise CloudmaskError(f"Writing {path.name} failed: is its disk full?") from error


def check_whole(path: Path) -> None:
    """Look for every tile in the file: rasterio does not report what fails as it closes one."""
    size = path.stat().st_size
    with rasterio.open(path) as dataset:
        for band, (rows, columns) in enumerate(dataset.block_shapes, 1):
            for row, column in np.ndindex(-(-dataset.height // rows), -(-dataset.width // columns)):
                offset, length = (
                    int(dataset.get_tag_item(f"BLOCK_{key}_{column}_{row}", "TIFF", band) or 0)
                    for key in ("OFFSET", "SIZE")
                )
                if not length or offset + length > size:
                    raise EOFError(path)


@contextmanager
def create_class_raster(
    path: Path, grid: Grid, classes: Classes, nodata: int, tags: Mapping[str, str]
) -> Iterator[Any]:
    """Open a byte raster for writing, with a name and a colour for each value."""
    names = {code: name for code, (name, _) in classes.items()}
    with create_raster(path, grid, ["class"], "uint8", nodata, tags) as dataset:
        dataset.write_colormap(1, {code: colour for code, (_, colour) in classes.items()})
        dataset.update_tags(1, **{f"CLASS_{code}": name for code, name in names.items()})
        yield dataset
    # GeoTIFF has no place for GDAL's category names, from which QGIS labels a legend.
    categories = "".join(
        f"<Category>{escape(names.get(code, ''))}</Category>" for code in range(max(names) + 1)
    )
    Path(f"{path}.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames>'
        "</PAMRasterBand></PAMDataset>",
        encoding="utf-8",
    )
