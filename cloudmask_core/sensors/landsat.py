"""Products of Landsat 8 and 9: a folder, its tar, or its MTL file."""

import math
import re
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import zips
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.sensors.identity import date_in
from cloudmask_core.sensors.missions import LANDSAT, ROLES
from cloudmask_core.sensors.product import BandFile, Product, Quality, Radiometry

METADATA = re.compile(r"(?!\.).*_MTL\.(txt|xml|json)", re.IGNORECASE)
ARCHIVES = (".tar", ".tar.gz", ".tgz")
MAX_BYTES = 1 << 20
# Level 2 of Collection 2: reflectance = value * 2.75e-5 - 0.2, in every product.
SURFACE = Radiometry.uniform(-2000, "Landsat's format", 1 / 2.75e-5)


def metadata_among[T: (str, Path)](names: Iterable[T]) -> list[T]:
    """Return one MTL file for each product; its three spellings say the same."""
    listed = sorted(name for name in names if METADATA.fullmatch(Path(name).name))
    return list({str(name).rpartition(".")[0]: name for name in listed}.values())


def metadata_beside(path: Path) -> Path | None:
    """Return the MTL of the product whose name a file's begins with."""
    product = re.match(r"L[CO]0[89](_[A-Z\d]+){6}", path.name)
    names = (f"{product[0]}_MTL.{kind}" for kind in ("txt", "xml", "json") if product)
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def read_folder(mtl: Path) -> Product:
    """Read the product that lies beside its MTL file."""
    with mtl.open("rb") as file:
        return _read(mtl.name, file.read(MAX_BYTES), _files_in(mtl.parent).get, mtl)


@cached_for_job
def _files_in(folder: Path) -> dict[str, str]:
    return {path.name.upper(): str(path) for path in folder.iterdir()}


def read_zip(path: Path) -> Product:
    """Read a zipped product in place."""
    if len(found := metadata_among(members := zips.members(path))) != 1:
        raise CloudmaskError(f"{path.name} holds {len(found)} Landsat products: unzip it.")
    files = {PurePosixPath(name).name.upper(): zips.gdal_name(path, name) for name in members}
    return _read(
        PurePosixPath(found[0]).name, zips.start_of(path, found[0], MAX_BYTES), files.get, path
    )


def read_tar(path: Path) -> Product:
    """Read a product in place, in the tar that the USGS delivers."""
    try:
        with tarfile.open(path) as archive:
            members = [member.name for member in archive if member.isfile()]
            if len(found := metadata_among(members)) != 1:
                raise CloudmaskError(f"{path.name} holds {len(found)} Landsat products: unpack it.")
            text = (file := archive.extractfile(found[0])) and file.read(MAX_BYTES)
    except (tarfile.TarError, EOFError) as error:
        raise CloudmaskError(f"{path.name} is a damaged tar: download it again.") from error
    inside = (PurePosixPath(member) for member in members)
    files = {each.name.upper(): f"/vsitar/{path.as_posix()}/{each}" for each in inside}
    return _read(PurePosixPath(found[0]).name, text or b"", files.get, path)


def _read(name: str, content: bytes, locate: Callable[[str], str | None], source: Path) -> Product:
    """A key's first value is the product's own. Level 2 goes on to those of its Level 1."""
    pairs = re.findall(r'([A-Z][A-Z\d_]+)(?: = |>|": *)"?([^"<\s,]+)', content.decode("latin-1"))
    facts = dict(reversed(pairs))
    if (satellite := facts.get("SPACECRAFT_ID", "LANDSAT_8")) not in ("LANDSAT_8", "LANDSAT_9"):
        raise CloudmaskError(f"{name} is of {satellite.title()}: only Landsat 8 and 9 are read.")
    surface = facts.get("PROCESSING_LEVEL", "").startswith("L2")
    files = {
        role: locate(facts.get(f"FILE_NAME_BAND_{int(number[1:])}", "").upper())
        for number, role in LANDSAT.roles.items()
    }
    try:
        gain, shift = (float(facts[f"REFLECTANCE_{key}_BAND_4"]) for key in ("MULT", "ADD"))
        sun = 1 if surface else math.sin(math.radians(float(facts["SUN_ELEVATION"])))
        if not (0 < gain < 1 and abs(shift) < 1 and sun == sun):
            raise ValueError(gain, shift)
    except (KeyError, ValueError) as error:
        raise CloudmaskError(f"{name} is cut short, or is not a Landsat product's MTL.") from error
    if sun <= 0:
        raise CloudmaskError(f"{name} is of a scene taken at night, which has no reflectance.")
    declared = Radiometry(dict.fromkeys(ROLES, shift / gain), "the MTL file", sun / gain, True)
    quality = locate(facts.get("FILE_NAME_QUALITY_L1_PIXEL", "").upper())
    return Product(
        name.rpartition("_")[0],
        {role: BandFile(path) for role, path in files.items() if path},
        "l2a" if surface else "l1c",
        declared,
        Quality(BandFile(quality), "landsat-qa") if quality else None,
        (source, *filter(None, [quality])),
        date_in(facts.get("DATE_ACQUIRED", "")),
        LANDSAT,
    )
