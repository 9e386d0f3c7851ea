"""MAJA's cloud mask (CLM) in a Theia product, with the masks that lie beside it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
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


def find_clm(folder: Path) -> Path | None:
    """Return the finest CLM of a Theia product, or of its MASKS folder."""
    found = sorted([*folder.glob("*_CLM_R[12].tif"), *folder.glob("MASKS/*_CLM_R[12].tif")])
    return found[0] if found else None


class MajaReader(MaskReader):
    """Reads a CLM, and its MG2 and EDG where they are present."""

    def __init__(self, path: Path, legend: Legend, pixel_size: float | None = None) -> None:
        super().__init__(path, legend, pixel_size)
        self._companions = []
        for kind, (open_to, own) in COMPANIONS.items():
            if (beside := path.with_name(path.name.replace("_CLM_", f"_{kind}_"))).is_file():
                companion = self.enter_context(
                    MaskReader(beside, replace(own, stated=frozenset([0])), pixel_size)
                )
                if companion.grid != self.grid:
                    raise CloudmaskError(f"{beside.name} is on another grid than {path.name}.")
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
