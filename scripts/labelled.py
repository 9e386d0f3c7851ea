"""The chips that people labelled, and how the scoring scripts count against them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

from cloudmask_core.arrays import Array
from cloudmask_core.masks.scores import Scores, score


@dataclass(frozen=True)
class Labelled:
    """`marked` are the label values that count as found: cloud, or in Alberta shadow."""

    scene: Path
    labels: Path
    legend: str
    level: str
    marked: tuple[int, ...]

    @property
    def source(self) -> str:
        """The data set."""
        return self.scene.parent.name

    @property
    def name(self) -> str:
        """The path within the data folder."""
        return "/".join(self.scene.parts[-3:])

    @property
    def site(self) -> str:
        """The same for chips of one scene or place."""
        if self.source == "landsat8-biome" or self.scene.name == "demo4":
            return self.name
        return self.source

    def truth(self) -> Array:
        """Return where the labels mark cloud, or shadow."""
        return np.isin(read(self.labels), self.marked)

    def found(self, mask: Array) -> Array:
        """Return where a mask with our codes says the same."""
        return np.isin(mask, (4,) if self.legend == "shadow" else (2, 3))


def labelled_chips(data: Path) -> list[Labelled]:
    """Return every chip but `ijgr`, whose label is plainly wrong."""
    chips = [
        Labelled(folder, folder / "label.tif", "binary", "l2a", (1,))
        for folder in sorted(data.glob("labelled/drivendata/*/"))
        if folder.name != "ijgr"
    ]
    # Many Biome chips leave their shadows inside "clear", so 0 only rules out cloud.
    for pattern, suffix, legend, level, marked in (
        ("landsat8-biome", "label", "cloudsen12,0=not cloud", "l1c", (1, 2)),
        ("alberta-shadows", "shadow", "shadow", "l2a", (1,)),
    ):
        for path in sorted(data.glob(f"labelled/{pattern}/*[0-9].tif")):
            chips.append(
                Labelled(path, path.with_stem(f"{path.stem}_{suffix}"), legend, level, marked)
            )
    return chips


def read(path: Path | str) -> Array:
    """Return a raster's first band."""
    with rasterio.open(path) as dataset:
        return np.asarray(dataset.read(1))


def tally(truth: Array, found: Array) -> Array:
    """Return the 2 x 2 confusion matrix."""
    return np.bincount((2 * truth + found).ravel(), minlength=4).reshape(2, 2)


def scores(confusion: Array) -> Scores:
    """Score a 2 x 2 matrix."""
    return score(confusion, ("rest", "found"))


def print_table(rows: list[list[object]]) -> None:
    """Print Markdown; the first row is the head."""
    rule: list[object] = ["---"] * len(rows[0])
    for row in rows[0], rule, *rows[1:]:
        print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in row), "|")
    print(flush=True)
