"""MAJA's cloud mask (CLM) in a Theia product, with the masks that lie beside it."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import zips
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.codes import Meaning
from cloudmask_core.masks.legends import NONE, Legend, said

# Each companion decides the pixels whose meaning so far has one of these classes, unless it says
# `Meaning.ANY`. MG2 holds shadow, snow and water; EDG is not zero outside the footprint.
_FOOTPRINT = dict.fromkeys(range(1, 256), NONE) | {0: Meaning.ANY}
COMPANIONS = {
    "MG2": (Meaning.CLEAR, Legend("MG2", {}, said("8=shadow,4=snow,1=water,0=ground"))),
    "EDG": (Meaning.ANY, Legend("EDG", _FOOTPRINT)),
}


def find_clm(product: Path) -> str | None:
    """Return the finest CLM of a Theia product's folder or zip, or of its MASKS folder."""
    found = list(
        map(str, [*product.glob("*_CLM_R[12].tif"), *product.glob("MASKS/*_CLM_R[12].tif")])
    )
    if product.suffix.lower() == ".zip" and product.is_file():
        inside = (name for name in zips.members(product) if re.search(r"_CLM_R[12]\.tif$", name))
        found = [zips.gdal_name(product, name) for name in inside if "__MACOSX" not in name]
    return min(found, default=None)


def _exists(name: str) -> bool:
    held = zips.holder_of(name)
    return held[1] in zips.members(held[0]) if held else os.path.isfile(name)


class MajaReader(MaskReader):
    """Reads a CLM, and its MG2 and EDG where they are present."""

    def __init__(self, path: str, legend: Legend, pixel_size: float | None = None) -> None:
        super().__init__(path, legend, pixel_size)
        self._companions = []
        for kind, (open_to, own) in COMPANIONS.items():
            if _exists(beside := f"_{kind}_".join(path.rsplit("_CLM_", 1))):
                companion = self.enter_context(
                    MaskReader(beside, replace(own, stated=frozenset([0])), pixel_size)
                )
                if companion.grid != self.grid:
                    raise CloudmaskError(f"{companion.name} is on another grid than {self.name}.")
                self._companions.append((open_to, companion))
                self.files.append(beside)
                if kind == "MG2":
                    self.legend = replace(legend, extra=frozenset(own.meanings))

    def read(self, window: Window) -> Array:
        """Return the meanings in a window of the raster's own grid."""
        meanings = super().read(window)
        for open_to, companion in self._companions:
            theirs = companion.read(window)
            decides = (meanings & open_to.value > 0) & (theirs != Meaning.ANY.value)
            np.copyto(meanings, theirs, where=decides)
        return meanings
