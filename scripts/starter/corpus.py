"""The data folder as chips of reflectance, read with the product's own reader."""

import csv
import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.raster import Raster
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.legends import parse_legend
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.finding import find_product
from cloudmask_core.scene.scene import open_scene
from cloudmask_core.sensors.missions import SCL
from scripts.labelled import labelled_chips
from scripts.starter.planes import BANDS

FINEST = 20  # metres
PRODUCTS = {
    "S2A_29RKH_20200219_0_L2A": "l2a",
    "S2A_33TWL_20230815_0_L2A": "l2a",
    "S2A_MSIL2A_20221005T115411_N0400_R023_T29UNU_20221005T164454.SAFE": "l2a",
    "T19UDP_preview": "l1c",
    "earth_engine_export.tif": "l1c",
}
# Landsat products whose QA_PIXEL serves as labels. The other two are left for scoring.
LANDSAT = ("089074", "005009", "098084", "112081")
# The part of a chip's name that is the same for all of one place. Otherwise it is the folder.
SITES = re.compile(
    r"424A|C91C|bracciano|liri|tevere|slovenia|ROIs\d+_146|(?<=_)\d+(?=_p\d+\.)|Boadella|sea_ship"
    r"|(?<=biomassters/)[\da-f]{8}|australiafire|ftw|ssl4eo|33TW|(?<=biome/).*|demo4"
    r"|(?<=assorted/).*|(?<=single-scenes/).*|(?<=terramesh/).*|(?<=products/).*|(?<=fires/).*"
)
CLOUD_FREE = re.compile(r"eurosat|terramesh|vinciguerra|sea_ship|turbid|patch_10000\.")


@dataclass(frozen=True)
class Chip:
    """`image` has `BANDS` and SCL's cirrus, NaN where absent. `labels` and `scl` hold meanings.

    `clear` says that the source, or its model-labelled index, vouches for a clear sky.
    """

    name: str
    path: Path
    options: SceneOptions
    size: float
    date: datetime.date | None
    image: Planes
    scl: Array | None = None
    labels: Array | None = None
    clear: bool = False

    @property
    def level(self) -> str:
        """The processing level."""
        return self.options.level

    @property
    def source(self) -> str:
        """The folder that the chip came from."""
        return self.name.rpartition("/")[0]

    @property
    def site(self) -> str:
        """The same for all chips of one scene or place."""
        if "turbid_river" in self.name:
            return "varied/parana"
        found = SITES.search(self.name)
        return f"{self.source}/{found[0]}" if found else self.source

    def has(self, band: int) -> bool:
        """Whether the chip has a band."""
        return not np.isnan(self.image[band]).all()


def read_chip(
    data: Path,
    name: str,
    options: SceneOptions,
    size: float,
    labels: tuple[Path, str] | None = None,
    clear: bool = False,
) -> Chip:
    """Read one scene at `size` metres, or at its own if that is coarser."""
    product = find_product(data / name, options)
    scene = open_scene(product, BANDS[:4], (*BANDS[4:], SCL), options)
    grid, scl, said = scene.grid.coarsened(size), None, None
    if file := scene.scl and scene.scl.file:
        with Raster(file.path) as raster:
            codes = raster.read([file.index], Grid.of(raster, 1).whole)[0]
        rows, columns = (
            ((np.arange(ours) + 0.5) * theirs / ours).astype(int)
            for ours, theirs in zip(grid.shape, codes.shape, strict=True)
        )
        table = np.frombuffer(parse_legend("sen2cor").table, np.uint8)
        scl = table.take(codes[np.ix_(rows, columns)], mode="clip")
    if labels:
        with MaskReader(labels[0], parse_legend(labels[1])) as mask:
            mask.place_on(scene.grid, name)
            said = mask.read_on(grid, majority=True)
    image = scene.read((*BANDS, SCL), grid)
    return Chip(name, data / name, options, grid.pixel_size, scene.date, image, scl, said, clear)


def unlabelled(data: Path, finest: float = FINEST) -> Iterator[Chip]:
    """Yield the imagery without human labels."""
    for folder in "unlabelled", "varied":
        with (data / folder / "index.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                name, size = f"{folder}/{row['file']}", float(row["pixel_m"])
                options = SceneOptions(offset=row["offset"], level=row["level"], pixel_size=size)
                clear = row.get("sky") == "clear" or bool(CLOUD_FREE.search(name))
                yield read_chip(data, name, options, finest, clear=clear)
    for name, level in PRODUCTS.items():
        yield read_chip(data, f"products/{name}", SceneOptions(level=level), finest)
    for place in LANDSAT:
        quality = next(data.glob(f"products/landsat/*{place}*/*QA_PIXEL.TIF"))
        name, level = (
            f"products/landsat/{quality.parent.name}",
            "l2a" if "_L2" in quality.name else "l1c",
        )
        yield read_chip(data, name, SceneOptions(level=level), finest, (quality, "landsat-qa"))


def labelled(data: Path, finest: float = FINEST) -> Iterator[Chip]:
    """Yield the chips that people labelled."""
    for chip in labelled_chips(data):
        options = SceneOptions(offset=0, level=chip.level)
        yield read_chip(data, chip.name, options, finest, (chip.labels, chip.legend))
