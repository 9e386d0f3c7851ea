"""The data folder as chips of reflectance, read with the product's own reader."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.legends import parse_legend
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.finding import find_product
from cloudmask_core.scene.scene import open_scene
from scripts.labelled import labelled_chips

BANDS = ("B02", "B03", "B04", "B08", "B10", "B11", "B12")
BLUE, GREEN, RED, NIR, CIRRUS, SWIR1, SWIR2 = range(7)
WORKING_SIZE = 30
PRODUCTS = {
    "S2A_29RKH_20200219_0_L2A": "l2a",
    "S2A_33TWL_20230815_0_L2A": "l2a",
    "S2A_MSIL2A_20221005T115411_N0400_R023_T29UNU_20221005T164454.SAFE": "l2a",
    "T19UDP_preview": "l1c",
    "earth_engine_export.tif": "l1c",
}


@dataclass(frozen=True)
class Chip:
    """`image` has `BANDS`, NaN where one is absent. `people` and `scl` hold legend meanings."""

    name: str
    path: Path
    options: SceneOptions
    image: Planes
    scl: Array | None = None
    people: Array | None = None

    @property
    def level(self) -> str:
        """The processing level."""
        return self.options.level

    @property
    def source(self) -> str:
        """The folder that the chip came from."""
        return self.name.rpartition("/")[0]

    def has(self, band: int) -> bool:
        """Whether the chip has a band."""
        return not np.isnan(self.image[band]).all()


def read_chip(
    data: Path,
    name: str,
    options: SceneOptions,
    size: float,
    labels: tuple[Path, str] | None = None,
) -> Chip:
    """Read one scene at `size` metres, or at its own if that is coarser."""
    product = find_product(data / name, options)
    scene = open_scene(product, BANDS[:4], BANDS[4:], options)
    grid = scene.grid.coarsened(size)
    image = scene.read(BANDS, grid)

    def meanings(path: Path | str, legend: str) -> Array:
        with MaskReader(path, parse_legend(legend)) as mask:
            mask.place_on(scene.grid, name)
            return mask.read_on(grid, majority=True)

    classification = product.scene_classification
    scl = meanings(classification, "sen2cor") if classification else None
    if (data / name).is_file():
        with rasterio.open(data / name) as dataset:
            if "SCL" in dataset.descriptions:
                codes = dataset.read(dataset.count, out_shape=image.shape[1:])
                scl = np.frombuffer(parse_legend("sen2cor").table, np.uint8)[codes]
    return Chip(name, data / name, options, image, scl, meanings(*labels) if labels else None)


def unlabelled(data: Path) -> Iterator[Chip]:
    """Yield the imagery without human labels. Small chips keep their own pixel size."""
    with (data / "unlabelled/index.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            options = SceneOptions(
                offset=row["offset"], level=row["level"], pixel_size=float(row["pixel_m"])
            )
            yield read_chip(data, f"unlabelled/{row['file']}", options, 1)
    for name, level in PRODUCTS.items():
        yield read_chip(data, f"products/{name}", SceneOptions(level=level), 20)


def labelled(data: Path) -> Iterator[Chip]:
    """Yield the chips that people labelled."""
    for chip in labelled_chips(data):
        options = SceneOptions(offset=0, level=chip.level)
        yield read_chip(data, chip.name, options, WORKING_SIZE, (chip.labels, chip.legend))
