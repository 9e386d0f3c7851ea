"""Score the bundled models on scenes that they were not trained on, beside ukis-csmask.

python -m scripts.score_starter DATA WORK, after scripts.build_starter with the same folders. Each
labelled chip is masked by the fold that never saw it. Contact sheets go to WORK/sheets.
"""

import argparse
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from ukis_csmask.mask import CSmask

from cloudmask_core import jobs
from cloudmask_core.arrays import Array
from cloudmask_core.masks.codes import CLASS_COLOURS
from cloudmask_core.models.starter import FOUR_BANDS, SWIR
from cloudmask_core.options import SceneOptions
from scripts.labelled import Labelled, labelled_chips, print_table, read, scores, tally
from scripts.starter import corpus, folds

THUMBNAIL, ACROSS, MOST = 150, 12, 48
# Chips that the folds never saw, with no cloud or nothing else. Narrabeen's are model-labelled.
PLAIN = {
    "desert": r"29RKH",
    "towns, roofs and fields": r"eurosat.*test_\d*[05]\.",
    "surf and sand": (
        r"narrabeen/2022-(01-04|01-29|02-09|02-14|03-21|04-04|04-10|05-05|06-14|06-18|07-08|07-14"
        r"|07-24|07-28|08-02|08-17|08-23|09-11|10-02|11-01|11-06|11-20|11-21|12-05)"
    ),
    "turbid river": r"turbid",
    "glacier and snow": r"vinciguerra",
    "overcast, where all is cloud": (
        r"narrabeen/2022-(02-23|04-09|06-29|07-09|08-28|09-06|10-07|10-31|11-15|12-16|12-30)"
    ),
}


def peer(chip: corpus.Chip) -> Array:
    """Return the mask of ukis-csmask's four-band model, in our codes."""
    image = np.nan_to_num(chip.image[:4]).transpose(1, 2, 0)
    mask = CSmask(image, ["blue", "green", "red", "nir"], chip.level).csm[..., 0]
    return np.array([5, 2, 4], np.uint8)[mask]


def ours(chip: corpus.Chip, model: Path, work: Path) -> Array:
    """Return the mask that `predict` writes."""
    return read(
        jobs.predict(chip.path, work / "mask.tif", model=model, **vars(chip.options)).output
    )


def rivals(chip: Labelled, data: Path, work: Path, stage: str) -> Iterator[tuple[str, Array]]:
    """Yield each masker's name and mask, on the labels' own grid."""
    options = SceneOptions(offset=0, level=chip.level)
    native, coarse = (corpus.read_chip(data, chip.name, options, size) for size in (1, 30))
    yield "Cloudmask, four bands", ours(native, work / stage / FOUR_BANDS, work)
    if native.has(corpus.SWIR1):
        yield "Cloudmask, with SWIR", ours(native, work / stage / SWIR, work)
    if (work / "trees-only" / SWIR).is_file():
        yield "trees on S+C, four bands", ours(native, work / "trees-only" / FOUR_BANDS, work)
    yield "ukis-csmask", (mask := peer(native))
    if coarse.image.shape != native.image.shape:
        mask = peer(coarse).repeat(3, 0).repeat(3, 1)[: mask.shape[0], : mask.shape[1]]
    yield "ukis-csmask at 30 m", mask
    if (scl := chip.scene.with_name(f"{chip.scene.stem}_SCL.tif")).is_file():
        yield "Sen2Cor", np.where(read(scl) == 3, 4, 5)


def score_labelled(data: Path, work: Path, stage: str | None) -> None:
    """Print pooled balanced accuracy of cloud, and F1 of shadow."""
    chips = labelled_chips(data)
    fold = folds.deal(chip.name for chip in chips)
    counts: dict[str, dict[str, Array]] = defaultdict(dict)
    for chip in chips:
        for name, mask in rivals(chip, data, work, stage or fold[chip.name]):
            matrix = tally(chip.truth(), chip.found(mask))
            counts[name][chip.source] = counts[name].get(chip.source, 0) + matrix

    def figure(source: str, matrix: Array | None) -> object:
        if matrix is None:
            return ""
        found = scores(matrix)
        return 100 * (
            (found.classes["found"].f1 if "shadow" in source else found.balanced_accuracy) or 0
        )

    sources = list(dict.fromkeys(chip.source for chip in chips))
    rows = [[name, *(figure(s, each.get(s)) for s in sources)] for name, each in counts.items()]
    print_table([["", *sources], *rows])


def score_plain(chips: list[corpus.Chip], work: Path, stage: str) -> None:
    """Print the share of cloud on cloud-free ground, and under overcast."""
    rows: list[list[object]] = [["", "chips", "four bands", "with SWIR", "ukis-csmask"]]
    for kind, pattern in PLAIN.items():
        some = [chip for chip in chips if re.search(pattern, chip.name)]
        masks = [[ours(c, work / stage / name, work) for c in some] for name in (FOUR_BANDS, SWIR)]
        masks.append([peer(chip) * ~np.isnan(chip.image[0]) for chip in some])
        pooled = (np.concatenate([mask[mask > 0] for mask in each]) for each in masks)
        rows.append([kind, len(some), *(100 * float(np.mean(codes <= 3)) for codes in pooled)])
    print_table(rows)


def draw_sheets(chips: list[corpus.Chip], work: Path, stage: str) -> None:
    """For each source, draw chips above their masks."""
    palette = np.array([CLASS_COLOURS.get(code, (0, 0, 0)) for code in range(8)], np.uint8)
    (work / "sheets").mkdir(exist_ok=True)
    for source in dict.fromkeys(chip.source for chip in chips):
        some = [chip for chip in chips if chip.source == source]
        some = some[:: -(-len(some) // MOST)]
        sheet = Image.new("RGB", (ACROSS * THUMBNAIL, -(-len(some) // ACROSS) * 2 * THUMBNAIL))
        for number, chip in enumerate(some):
            model = work / stage / (SWIR if chip.has(corpus.SWIR1) else FOUR_BANDS)
            colours = np.nan_to_num(chip.image[2::-1]).clip(0, 0.8).transpose(1, 2, 0) / 0.8
            left, top = number % ACROSS * THUMBNAIL, number // ACROSS * 2 * THUMBNAIL
            for row, array in enumerate([255 * colours**0.5, palette[ours(chip, model, work)]]):
                picture = Image.fromarray(np.asarray(array, np.uint8)).resize((THUMBNAIL - 2,) * 2)
                sheet.paste(picture, (left, top + row * THUMBNAIL))
            ImageDraw.Draw(sheet).text((left, top), chip.path.stem[:24], "red")
        sheet.save(work / "sheets" / f"{source.replace('/', '-')}.png")


def main() -> None:
    """Print the tables, and draw the sheets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--stage", help="score this stage everywhere, such as base")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    data, work, stage = arguments.data, arguments.work, arguments.stage
    score_labelled(data, work, stage)
    chips = [*corpus.labelled(data), *corpus.unlabelled(data)]
    score_plain(chips, work, stage or folds.FOLDS[0])
    draw_sheets(chips, work, stage or "final")


if __name__ == "__main__":
    main()
