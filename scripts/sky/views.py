"""Clear skies, cut from photos or made up, for the bundled sky model."""

import io

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from cloudmask_core.arrays import Array
from cloudmask_core.sky.photos import SIDE


def as_another_camera(pixels: Array, rng: np.random.Generator) -> Array:
    """Return a picture turned, tinted, and saved at another size and quality."""
    turned = np.rot90(pixels, rng.integers(4))[:, :: rng.choice([1, -1])] / 255
    grey = turned.mean(axis=2, keepdims=True)
    coloured = grey + (turned - grey) * rng.uniform(0.6, 1.15)
    toned = (
        coloured.clip(0) ** rng.uniform(0.8, 1.3) * rng.uniform(0.8, 1.1) * rng.normal(1, 0.03, 3)
    )
    side = int(rng.choice([100, 125, 160, SIDE]))
    image = Image.fromarray((255 * toned.clip(0, 1)).astype(np.uint8)).resize((side, side))
    noise = rng.normal(0, rng.uniform(0, 2.5), (side, side, int(rng.choice([1, 3]))))
    image = Image.fromarray((np.asarray(image) + noise).round().clip(0, 255).astype(np.uint8))
    if rng.random() < 0.6:
        image.save(saved := io.BytesIO(), "jpeg", quality=int(rng.integers(50, 96)))
        image = Image.open(saved)
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def clear_patch(pixels: Array, side: int = 72) -> Array | None:
    """Return a photo's smoothest blue square, if one is smooth enough to have no cloud."""
    values = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1.5)), np.float32)
    detail = abs(values - ndimage.gaussian_filter(values, (6, 6, 0))).max(axis=2)
    detail[values[..., 0] > 0.72 * values[..., 2]] = 255
    detail[values[..., 2] < 90] = 255
    worst = ndimage.maximum_filter(detail, side, mode="constant", cval=255)
    row, column = np.subtract(np.unravel_index(worst.argmin(), worst.shape), side // 2)
    patch = Image.fromarray(pixels[row : row + side, column : column + side])
    return np.asarray(patch.resize((SIDE, SIDE))) if worst.min() < 2.5 else None


def clear_sky(rng: np.random.Generator) -> Array:
    """Return a blue that pales towards the horizon or the sun."""
    blue, depth = rng.uniform(110, 245), rng.uniform(0.2, 0.75)
    zenith = blue * np.array([depth, depth + (1 - depth) * rng.uniform(0.3, 0.6), 1])
    y, x = np.indices((SIDE, SIDE)) / SIDE
    away = np.hypot(x - rng.uniform(-1, 2), y - rng.uniform(-0.5, 2))
    pale = np.exp(-(away - away.min()) / rng.uniform(0.2, 2)) * rng.uniform(0, 0.8) ** 1.5
    vignette = 1 - rng.uniform(0, 0.3) * ((x - 0.5) ** 2 + (y - 0.5) ** 2)
    colours = (zenith + (np.array([225, 235, 245]) - zenith) * pale[..., None]) * vignette[
        ..., None
    ]
    return np.asarray(colours.round().clip(0, 255), np.uint8)
