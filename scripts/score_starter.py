"""Score the bundled models on sites that they were not trained on, beside ukis-csmask.

python -m scripts.score_starter DATA WORK, after scripts.build_starter with the same folders. Each
site is masked by the fold that never saw it. Contact sheets go to WORK/sheets.
"""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from ukis_csmask.mask import CSmask

from cloudmask_core import mask_array
from cloudmask_core.arrays import Array
from cloudmask_core.masks.codes import CLASS_COLOURS, Code
from cloudmask_core.models.starter import starter_for
from cloudmask_core.sensors.missions import SCL
from scripts.labelled import print_table
from scripts.starter import corpus, folds, planes
from scripts.starter.corpus import Chip
from scripts.starter.trials import Masker, Trials

THUMBNAIL, ACROSS, MOST = 120, 16, 96
EVERY_BAND = (*planes.BANDS, SCL)


def ours(folder_for: Callable[[Chip], Path], bands: Sequence[str], level: bool = False) -> Masker:
    """Return the product's masking of those of `bands` that a chip has."""

    def mask(chip: Chip) -> Array:
        values = {b: chip.image[n] for n, b in enumerate(EVERY_BAND) if b in bands and chip.has(n)}
        if SCL in values:  # back to Sen2Cor's codes for cirrus and for vegetation
            values[SCL] = np.where(values[SCL] > 0.5, 10, 4) + 0 * values[SCL]
        model, told = folder_for(chip) / starter_for(values).name, chip.level if level else "auto"
        stack, names = np.stack(list(values.values()), dtype="f4"), list(values)
        known: dict[str, Any] = {"bands": names, "pixel_size": chip.size, "offset": 0, "scale": 1}
        return mask_array(stack, model=model, level=told, **known)

    return mask


def peer(chip: Chip) -> Array:
    """Return the mask of ukis-csmask's four-band model, which is told the level, in our codes."""
    missing = np.isnan(chip.image[0])
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    image = chip.image[:4, *nearest].transpose(1, 2, 0)  # it knows no nodata
    found = CSmask(image, ["blue", "green", "red", "nir"], chip.level).csm[..., 0]
    return np.array([Code.GROUND, Code.LOW_CLOUD, Code.SHADOW], np.uint8)[found] * ~missing


def draw_sheets(chips: Sequence[Chip], mask: Masker, folder: Path) -> None:
    """For each source, draw chips above their masks."""
    palette = np.array([CLASS_COLOURS.get(code, (0, 0, 0)) for code in range(8)], np.uint8)
    folder.mkdir(exist_ok=True)
    for source in dict.fromkeys(chip.source for chip in chips):
        some = [chip for chip in chips if chip.source == source]
        some = some[:: -(-len(some) // MOST)]
        sheet = Image.new("RGB", (ACROSS * THUMBNAIL, -(-len(some) // ACROSS) * 2 * THUMBNAIL))
        for number, chip in enumerate(some):
            colours = np.nan_to_num(chip.image[2::-1]).clip(0, 0.8).transpose(1, 2, 0) / 0.8
            left, top = number % ACROSS * THUMBNAIL, number // ACROSS * 2 * THUMBNAIL
            for row, array in enumerate([255 * colours**0.5, palette[mask(chip)]]):
                picture = Image.fromarray(np.asarray(array, np.uint8)).resize((THUMBNAIL - 2,) * 2)
                sheet.paste(picture, (left, top + row * THUMBNAIL))
            ImageDraw.Draw(sheet).text((left, top), f"{chip.site[-8:]} {chip.date or ''}", "red")
        sheet.save(folder / f"{source.replace('/', '-')}.png")


def main() -> None:
    """Print the table, and draw the sheets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--stage", help="score this stage everywhere, such as base")
    parser.add_argument("--quick", action="store_true", help="only the first column")
    given = parser.parse_args()
    logging.disable(logging.WARNING)

    def unseen(chip: Chip) -> Path:
        return Path(given.work, given.stage or folds.fold_of(chip.site) or folds.FOLDS[0])

    maskers = {
        "Every band": ours(unseen, EVERY_BAND),
        "And the level": ours(unseen, EVERY_BAND, level=True),
        "Four bands": ours(unseen, EVERY_BAND[:4]),
        "No blue": ours(unseen, EVERY_BAND[1:4]),
        "ukis-csmask": peer,
    }
    chips = [*corpus.labelled(given.data), *corpus.unlabelled(given.data)]
    trials = Trials(given.data, chips, planes.load(given.work / "examples.npz"))
    titles = list(maskers)[: 1 if given.quick else None]
    columns = [dict(trials.rows(maskers[title])) for title in titles]
    print_table([["", *titles], *([row, *(c[row] for c in columns)] for row in columns[0])])
    draw_sheets(chips, maskers[titles[0]], given.work / "sheets")


if __name__ == "__main__":
    main()
