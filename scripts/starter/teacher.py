"""Class probabilities from the networks of ukis-csmask (DLR; Apache-2.0)."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from scipy import ndimage, special

from cloudmask_core.arrays import Array, Planes
from scripts.starter.corpus import Chip
from scripts.starter.planes import BLUE, GREEN, NIR, RED, SWIR1, SWIR2

TILE, STRIDE = 256, 208


def opinions(chip: Chip, folder: Path) -> Array:
    """Return (models, clear / cloud / shadow, rows, columns), kept in `folder` for the next run.

    The four-band model speaks first; then the six-band one, or the first again on a mirror image.
    """
    if chip.clear:
        return np.zeros((2, 3, *chip.image.shape[1:]), np.float32)
    path = folder / f"{chip.name.replace('/', '_')}.npy"
    if not path.exists():
        bands = [BLUE, GREEN, RED, NIR]
        first = _run(chip.image[bands], chip.level)
        if chip.has(SWIR1) and chip.has(SWIR2):
            second = _run(chip.image[[*bands, SWIR1, SWIR2]], chip.level)
        else:
            second = _run(chip.image[bands, ::-1], chip.level)[:, ::-1]
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, np.stack([first, second]).astype(np.float16))
    return np.asarray(np.load(path), np.float32)


@cache
def _network(bands: int, level: str) -> tuple[Any, Array, Array]:
    stem = f"{files('ukis_csmask')}/model_{bands}b_{level}"
    statistics = json.loads(Path(f"{stem}.json").read_text())["data"]["dataset_statistics"]
    mean, spread = np.array(statistics["img"], np.float32)[:, :, None, None]
    return onnxruntime.InferenceSession(f"{stem}.onnx"), mean, spread


def _run(image: Planes, level: str) -> Planes:
    session, mean, spread = _network(len(image), level)
    missing = np.isnan(image).any(axis=0)
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    image = (np.nan_to_num(image[:, nearest[0], nearest[1]]) - mean) / spread
    extra = [max(TILE - side, -(side - TILE) % STRIDE) for side in missing.shape]
    image = np.pad(image, [(0, 0), *((n // 2, n - n // 2) for n in extra)], "symmetric")
    taper = np.hanning(TILE + 2)[1:-1]
    total = np.zeros((3, *image.shape[1:]), np.float32)
    for top in range(0, image.shape[1] - TILE + 1, STRIDE):
        for left in range(0, image.shape[2] - TILE + 1, STRIDE):
            tile = np.s_[:, top : top + TILE, left : left + TILE]
            logits = session.run(None, {session.get_inputs()[0].name: image[tile][None]})[0][0]
            total[tile] += special.softmax(logits, axis=0) * np.outer(taper, taper)
    (top, left), (height, width) = (n // 2 for n in extra), missing.shape
    return (total / total.sum(axis=0))[:, top : top + height, left : left + width]
