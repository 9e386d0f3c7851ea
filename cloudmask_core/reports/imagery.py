"""A scene in true colour, alone or under what a mask flags."""

import numpy as np
from PIL import Image

from cloudmask_core.arrays import Array, Planes


def white_of(colours: Planes) -> float:
    """Return the reflectance to show as white, so that the ground is not lost beside cloud."""
    return float(np.clip(np.percentile(np.nan_to_num(colours), 80), 0.25, 0.8))


def true_colour(colours: Planes, white: float, side: int) -> Image.Image:
    """Return red, green and blue reflectance as a picture whose longer side is `side`."""
    shown = 255 * (np.nan_to_num(colours) / white).clip(0, 1) ** 0.6
    scale = side / max(colours.shape[1:])
    size = max(round(colours.shape[2] * scale), 1), max(round(colours.shape[1] * scale), 1)
    image = Image.fromarray(shown.astype(np.uint8).transpose(1, 2, 0))
    return image.resize(size, Image.Resampling.BILINEAR)


def outlined(
    image: Image.Image, flagged: Array, colour: tuple[int, int, int], tint: float = 0.1
) -> Image.Image:
    """Return a picture with the flagged pixels lightly tinted, and a line around them."""
    pixels, inside = np.array(image), np.array(Image.fromarray(flagged).resize(image.size))
    wide = np.pad(inside, 1, mode="edge")
    edge = inside & ~(wide[:-2, 1:-1] & wide[2:, 1:-1] & wide[1:-1, :-2] & wide[1:-1, 2:])
    pixels[inside] = (1 - tint) * pixels[inside] + tint * np.array(colour)
    pixels[edge] = colour
    return Image.fromarray(pixels)
