"""What a product's files and metadata say, before any pixel is read."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cloudmask_core.sensors.missions import QUANTIFICATION, ROLES, SENTINEL2, Sensor


@dataclass(frozen=True)
class BandFile:
    """One band of a raster that GDAL can open."""

    path: str
    index: int = 1


@dataclass(frozen=True)
class Quality:
    """A product's own mask, such as SCL, and the name of its legend."""

    file: BandFile
    legend: str


@dataclass(frozen=True)
class Radiometry:
    """Reflectance = (value + offset) / quantification, according to `source`.

    Only a product's own metadata is `certain`. Pixels may overrule a catalogue, a name or a tag.
    `fill` is a value that stands for nodata where every band has it, though no tag says so.
    In the bands that have `gaps`, a zero is nodata and not a dark pixel.
    """

    offsets: Mapping[str, float]
    source: str
    quantification: float = QUANTIFICATION
    certain: bool = False
    zero_is_valid: bool = False
    fill: float | None = None
    gaps: frozenset[str] = frozenset()

    @classmethod
    def uniform(
        cls, offset: float, source: str, quantification: float = QUANTIFICATION
    ) -> Radiometry:
        """Return the same offset for every band. `offset` is in ten-thousandths, as ESA's is."""
        stored = offset * quantification / QUANTIFICATION
        return cls(dict.fromkeys(ROLES, stored), source, quantification)

    def offset_of(self, band: str) -> float:
        """Return a band's offset in ten-thousandths of reflectance."""
        return round(self.offsets[band] / self.quantification * QUANTIFICATION, 2) + 0


@dataclass(frozen=True)
class Product:
    """The bands that are present, and the metadata found with them."""

    name: str
    bands: Mapping[str, BandFile]
    level: str | None = None
    declared: Radiometry | None = None
    quality: Quality | None = None
    other_files: tuple[str | Path, ...] = ()
    date: datetime.date | None = None
    sensor: Sensor = SENTINEL2
    spellings: Mapping[str, str] = field(default_factory=dict)  # the names that bands were told by
    context: str = ""  # other names and tags, which may tell the sensor
    sources: tuple[str, ...] = ()  # the files whose values a VRT shows as they are
    stamp: str = ""  # changes with the files that `files` does not list
    recent: bool = False  # a name has a baseline with the offset, though files outlive their names

    @property
    def files(self) -> list[str | Path]:
        """Every file that no output may replace."""
        return [*(band.path for band in self.bands.values()), *self.other_files]
