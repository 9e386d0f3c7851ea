"""What a masker is scored on: the rows of the model card."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.masks.codes import Code, Meaning
from cloudmask_core.options import SceneOptions
from scripts.labelled import labelled_chips, scores, tally
from scripts.starter import corpus, dates, folds
from scripts.starter.corpus import Chip
from scripts.starter.planes import BLUE, CIRRUS, CLOUD, SHADOW, Example
from scripts.starter.targets import WINTRY

Masker = Callable[[Chip], Array]
CLOUDS = (Code.LOW_CLOUD, Code.HIGH_CLOUD)
FLAGGED = (*CLOUDS, Code.SHADOW)
GAP = 2000  # metres of nodata between clips, which is more than the network sees
MOST_CLIPS = 81  # of a chip
POINT = 8  # the side of the even clip that stands for a labelled point


class Trials:
    """Only sites that some fold has never seen are scored."""

    def __init__(self, data: Path, chips: Sequence[Chip], examples: Sequence[Example]) -> None:
        self._data, self._chips = data, [chip for chip in chips if folds.fold_of(chip.site)]
        self._people = [
            (c, corpus.read_chip(data, c.name, SceneOptions(offset=0, level=c.level), 1))
            for c in labelled_chips(data)
        ]
        changes, targets = dates.changes(self._chips), {e.name: e.targets for e in examples}
        self.veiled, self.clear = list[Chip](), list[Chip]()
        for chip in self._chips:
            if change := changes.get(chip.name):
                low, high = np.nanpercentile(change.rise, [10, 90])
                known = ~np.isnan(change.rise)
                veiled = change.veiled[known].mean() > 0.85 and high < min(low + 0.05, 0.15)
                clear = np.mean((targets[chip.name][[CLOUD, SHADOW]] < 0.5).all(axis=0)) > 0.95
                if veiled or (clear and not (targets[chip.name][CLOUD] > 0.5).any()):
                    native = corpus.read_chip(data, chip.name, chip.options, 1)
                    (self.veiled if veiled else self.clear).append(native)

    def rows(self, mask: Masker) -> Iterator[tuple[str, float]]:
        """Yield each row's name and its figure, in per cent."""

        def share(chips: Sequence[Chip], codes: Sequence[int]) -> list[float]:
            return [100 * float(np.isin(m[m > 0], codes).mean()) for m in map(mask, chips)]

        def named(pattern: str) -> list[Chip]:
            return [chip for chip in self._chips if re.search(pattern, chip.name)]

        for name, some in ("Dates under an even veil", self.veiled), ("Clear dates", self.clear):
            yield f"{name} ({len(some)}): flagged", float(np.mean(share(some, FLAGGED)))
        yield "Cloud, Sentinel-2: balanced accuracy", self._against_people(mask, "drivendata")
        yield "Cloud, Landsat: balanced accuracy", self._against_people(mask, "landsat")
        yield "Shadow: F1", self._against_people(mask, "alberta")
        yield "Cloud in clips of 300 m", self._against_people(mask, "drivendata", 300)
        yield "Shadow in clips of 1 km", self._against_people(mask, "alberta", 1000)
        yield "Salt pans: cloud or snow", share(named("T49JGM"), (*CLOUDS, Code.SNOW))[0]
        dry = named("fires|29RKH|australiafire_2018")
        yield f"Dry land ({len(dry)}): flagged", float(np.mean(share(dry, FLAGGED)))
        glacier = share(named("vinciguerra"), (*FLAGGED, Code.WATER))
        yield "A glacier's worst year: water or flagged", max(glacier)
        yield "High or low cloud, against the cirrus band", self._height(mask)
        yield "Water, against SCL: F1", self._water(mask)
        yield from self._points(mask)

    def _against_people(self, mask: Masker, source: str, metres: float = 0) -> float:
        matrix = np.zeros((2, 2), int)
        for labels, chip in self._people:
            if source in chip.source:
                truth = labels.truth()
                if metres:
                    planes = _clipped(np.concatenate([chip.image, truth[None]]), chip.size, metres)
                    chip, truth = replace(chip, image=planes[:-1]), planes[-1] == 1
                known = ~np.isnan(chip.image[BLUE])
                matrix += tally(truth[known], labels.found(mask(chip))[known])
        found = scores(matrix)
        figure = found.classes["found"].f1 if source == "alberta" else found.balanced_accuracy
        return 100 * (figure or 0)

    def _height(self, mask: Masker) -> float:
        """Balanced accuracy on the cloud that is found without the cirrus band."""
        matrix = np.zeros((2, 2), int)
        for chip in self._chips:
            if chip.has(CIRRUS) and not WINTRY.search(chip.name) and not chip.clear:
                image, cirrus = chip.image.copy(), chip.image[CIRRUS]
                image[CIRRUS] = np.nan
                codes = mask(replace(chip, image=image))
                judged = np.isin(codes, CLOUDS) & ((cirrus > 0.03) | (cirrus < 0.01))
                matrix += tally(cirrus[judged] > 0.03, codes[judged] == Code.HIGH_CLOUD)
        return 100 * (scores(matrix).balanced_accuracy or 0)

    def _water(self, mask: Masker) -> float:
        """On pixels that both call clear."""
        matrix = np.zeros((2, 2), int)
        for chip in self._chips:
            if chip.scl is not None and (chip.scl == Meaning.WATER).any():
                codes = mask(chip)
                both = np.isin(chip.scl, (Meaning.WATER, Meaning.GROUND)) & (codes >= Code.GROUND)
                matrix += tally(chip.scl[both] == Meaning.WATER, codes[both] == Code.WATER)
        return 100 * (scores(matrix).classes["found"].f1 or 0)

    def _points(self, mask: Masker) -> Iterator[tuple[str, float]]:
        """A point has no surroundings, so each is masked as a small, even clip."""
        for name, table, prefix, classes, code in (
            ("snow and ice", "aberle-glaciers", "", "1|2|3", Code.SNOW),
            ("rock", "aberle-glaciers", "", "4", Code.GROUND),
            ("water", "lake-superior", "SR_", "openWater|.*Sediment", Code.WATER),
        ):
            with (self._data / f"labelled/points/{table}.csv").open(encoding="utf-8") as file:
                rows = [r for r in csv.DictReader(file) if re.fullmatch(classes, r["class"])]
            rows = [row for row in rows if not folds.trains(row)]
            columns = ("B2", "B3", "B4", "B8", "", "B11", "B12", "")
            spectra = np.array([[r.get(prefix + c) or "nan" for c in columns] for r in rows], "f4")
            spectra = spectra[:: -(-len(spectra) // MOST_CLIPS)].clip(1e-4)
            strip = spectra.T[:, None].repeat(POINT, 1).repeat(POINT, 2)
            strip *= np.random.default_rng(0).normal(1, 0.02, strip.shape[1:])
            image = _clipped(strip, 30, 30 * POINT)
            like = next(chip for chip in self._chips if "424A" in chip.name)
            codes = mask(replace(like, image=image, size=30))
            yield f"Points of {name}: right", 100 * float(np.mean(codes[codes > 0] == code))


def _clipped(planes: Array, size: float, metres: float) -> Array:
    """Cut planes into squares, and lay an even sample of those out far apart."""
    side, pitch = round(metres / size), round((metres + GAP) / size)
    corners = list(np.ndindex(planes.shape[1] // side, planes.shape[2] // side))
    corners = [
        corners[round(n)] for n in np.linspace(0, len(corners) - 1, min(MOST_CLIPS, len(corners)))
    ]
    across = int(np.ceil(np.sqrt(len(corners))))
    out = np.full((len(planes), across * pitch, across * pitch), np.nan, np.float32)
    for number, (row, column) in enumerate(corners):
        clip = planes[:, row * side :, column * side :][:, :side, :side]
        out[:, number // across * pitch :, number % across * pitch :][:, :side, :side] = clip
    return out
