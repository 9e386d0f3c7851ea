"""Fit the network that estimates the offset: python -m scripts.build_estimator DATA WORK

It learns from crops of real chips, many under simulated air and veils. WORK gets one estimator for
each fold, which has not seen the sources that scripts.score_evidence gives it.
"""

import argparse
import logging
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.scene import estimate
from cloudmask_core.scene.radiometry import too_dark
from scripts.starter import air, corpus
from scripts.starter.corpus import Chip
from scripts.starter.patches import Dice, shrunk
from scripts.starter.planes import BANDS, BLUE, CIRRUS, SWIR1, SWIR2

FOLDS, CROPS = 3, 22_000
NETWORKS, HIDDEN, STEPS, BATCH = 4, 64, 2500, 512


def fold_of(source: str) -> int:
    """Return the fold that holds out a folder of the data. Both of DrivenData's count as one."""
    return zlib.crc32(source.rpartition("/")[2].encode()) % FOLDS


def _varied(chip: Chip, dice: Dice) -> Planes:
    image = chip.image[: len(BANDS)]
    side = min(round(dice.scale(24, 160)), *image.shape[1:])
    factor = dice.one_of(1, 1, 2, 3) if min(image.shape[1:]) >= 3 * side else 1
    image = shrunk(dice.crop(image, round(side * factor), turn=True), factor).copy()
    absent = np.isnan(image)
    if dice.chance(0.5):
        glow = air.RAYLEIGH * 0.9 * (chip.level == "l1c")
        image = (
            np.maximum(np.nan_to_num(image) - glow, 0.002) * dice.tint(0.05) * dice.scale(0.8, 1.3)
        )
        if dice.chance(0.35):
            opacity = air.veil(dice, side, even=0.8) * dice.between(1, 2)
            image = air.shaded(image, dice.between(0.4, 1), dice) if dice.chance(0.4) else image
            image = air.covered(image, opacity, dice.chance(0.5), dice)
            image[SWIR1:] += opacity * dice.between(0, 0.3) * dice.chance(0.4)  # as in L2A
        image = air.through_air(image, "l1c" if dice.chance(0.4) else "l2a", dice)
        image += dice.rng.standard_normal(image.shape, np.float32) * dice.scale(1e-4, 8e-4)
    if np.median(image[BLUE]) > 0.5:  # under a low sun, cloud and snow pass 1
        image *= dice.scale(0.9, 1.7)
    image[absent] = image[CIRRUS] = np.nan
    for bands, chance in ([SWIR1, SWIR2], 0.45), ([SWIR2], 0.1), ([BLUE], 0.05):
        image[bands] += np.nan if dice.chance(chance) else 0
    if chip.level == "l2a" and dice.chance(0.25):  # a correction may take water below zero
        image -= air.RAYLEIGH * dice.between(0, 0.3) + np.float32(dice.between(0, 0.01))
    return np.asarray(np.rint(image * 10_000))


def samples(chips: Sequence[Chip]) -> Iterator[tuple[Array, int, int]]:
    """Yield inputs, their class and their fold, for what dark pixels would not have settled."""
    dice, counts = Dice(0), Counter(chip.source for chip in chips)
    odds = np.array([counts[chip.source] ** -0.65 for chip in chips])
    for chip in (chips[n] for n in dice.rng.choice(len(chips), CROPS, p=odds / odds.sum())):
        plain = _varied(chip, dice)
        # Landsat's two levels, and values that were stretched to 65535
        others = plain * dice.between(2, 4.7) + 5000, plain / 0.275 + 7273, plain * 6.5535
        forms = [plain.clip(1), plain + 1000, *[others[dice.rng.integers(3)]] * dice.chance(0.15)]
        for kind, image in enumerate(forms):
            planes = {b: p for b, p in zip(BANDS, image, strict=True) if not np.isnan(p).all()}
            numbers = {band: plane[plane > 0] for band, plane in planes.items()}
            if numbers and not too_dark(numbers):
                yield estimate.describe(numbers, planes), kind, fold_of(chip.source)


def fit(inputs: Array, kinds: Array) -> dict[str, Array]:
    """Return the weights of a few networks, whose logits are averaged."""
    torch.manual_seed(0)
    found = {"mean": np.nanmean(inputs, axis=0), "spread": np.nanstd(inputs, axis=0) + 0.01}
    known = np.nan_to_num((inputs - found["mean"]) / found["spread"])
    x, y = torch.from_numpy(np.hstack([known, np.isnan(inputs)])).float(), torch.from_numpy(kinds)
    sizes, layers = (x.shape[1], HIDDEN, HIDDEN, 3), {}
    for n in range(3):
        layers[f"weight{n}"] = torch.randn(NETWORKS, *sizes[n : n + 2]) / sizes[n] ** 0.5
        layers[f"bias{n}"] = torch.zeros(NETWORKS, sizes[n + 1])
    optimiser = torch.optim.AdamW([t.requires_grad_() for t in layers.values()], weight_decay=0.2)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 6e-3 * (1 - step / STEPS)
        chosen = torch.randint(len(x), (NETWORKS, BATCH))
        h = x[chosen]
        for n in range(3):
            h = (h.relu() if n else h) @ layers[f"weight{n}"] + layers[f"bias{n}"][:, None]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(h.flatten(0, 1), y[chosen].flatten()).backward()
        optimiser.step()
    found |= {name: tensor.detach().numpy() for name, tensor in layers.items()}
    return {name: array.astype(np.float32) for name, array in found.items()}


def main() -> None:
    """Write each fold's estimator, and install the one that has seen every source."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    chips = [*corpus.labelled(given.data, 1), *corpus.unlabelled(given.data, 1)]
    inputs, kinds, folds = map(np.array, zip(*samples(chips), strict=True))
    paths = [*(given.work / f"estimator{fold}.npz" for fold in range(FOLDS)), estimate.WEIGHTS]
    for fold, path in enumerate(paths):
        np.savez(path, allow_pickle=False, **fit(inputs[folds != fold], kinds[folds != fold]))


if __name__ == "__main__":
    main()
