"""What a product's files and metadata say, before any pixel is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cloudmask_core.choices import BANDS

QUANTIFICATION = 10_000.0
OFFSET = -1000.0


@dataclass(frozen=True)
class BandFile:
    """One band of a raster that GDAL can open."""

    path: str
    index: int = 1


@dataclass(frozen=True)
class Declared:
    """Reflectance = (DN + offset) / quantification, according to `source`.

    A claim that is not `certain` comes from a catalogue or a tag, and pixels may overrule it.
    """

    offsets: Mapping[str, float]
    source: str
    quantification: float = QUANTIFICATION
    certain: bool = True

    @classmethod
    def uniform(
        cls,
        offset: float,
        source: str,
        quantification: float = QUANTIFICATION,
        certain: bool = True,
    ) -> Declared:
        """Return the same offset for every band."""
        return cls(dict.fromkeys(BANDS, offset), source, quantification, certain)


@dataclass(frozen=True)
class Product:
    """The bands that are present, and the metadata found with them."""

    name: str
    bands: Mapping[str, BandFile]
    level: str | None = None
    declared: Declared | None = None
    zero_is_valid: bool = False
    scene_classification: str | None = None
    other_files: tuple[Path, ...] = field(default=())

    @property
    def files(self) -> list[str | Path]:
        """Every file that no output may replace."""
        return [*(band.path for band in self.bands.values()), *self.other_files]
