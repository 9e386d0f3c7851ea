"""Print what `--quick` costs on the chips that people labelled: python -m scripts.score_quick DATA

The chips are GeoTIFFs. So their SWIR and cirrus bands are blurred here to the size at which
`--quick` decodes those of a product.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from cloudmask_core import jobs
from scripts.labelled import labelled_chips, print_table, read, scores, tally

DECODED = {"B10": 120, "B11": 80, "B12": 80}  # metres


def blurred(scene: Path, folder: Path) -> Path:
    """Return a copy of a multi-band chip."""
    with (
        rasterio.open(scene) as chip,
        rasterio.open(folder / scene.name, "w", **chip.profile) as out,
    ):
        values, size = chip.read(), (chip.width, chip.height)
        for plane, band in zip(values, chip.descriptions, strict=True):
            if band in DECODED:
                columns, rows = (round(side * chip.res[0] / DECODED[band]) for side in size)
                small = Image.fromarray(plane.astype("f4")).resize(
                    (columns, rows), Image.Resampling.BOX
                )
                plane[:] = small.resize(size, Image.Resampling.BILINEAR)
        out.write(values)
        out.descriptions = chip.descriptions
    return folder / scene.name


def main() -> None:
    """Print the table. Every chip counts alike."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    chips = labelled_chips(parser.parse_args().data)
    logging.disable(logging.WARNING)
    rows: list[list[object]] = [["", "all cloud", "Sentinel-2", "Landsat", "shadow F1"]]
    for quick in False, True:
        counts = {chip.source: np.zeros((2, 2)) for chip in chips}
        with tempfile.TemporaryDirectory() as name:
            for chip in chips:
                scene = (
                    blurred(chip.scene, Path(name))
                    if quick and chip.scene.is_file()
                    else chip.scene
                )
                mask = jobs.predict(scene, Path(name, "mask.tif"), offset=0, quick=quick).output
                matrix = tally(chip.truth(), chip.found(read(mask)))
                counts[chip.source] += 1e6 * matrix / matrix.sum()
        sentinel, landsat, shadow = counts.values()
        figures = [scores(m).balanced_accuracy for m in (sentinel + landsat, sentinel, landsat)]
        figures.append(scores(shadow).classes["found"].f1)
        rows.append(["--quick" if quick else "default", *(100 * (each or 0) for each in figures)])
    print_table(rows)


if __name__ == "__main__":
    main()
