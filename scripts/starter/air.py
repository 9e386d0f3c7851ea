"""The air, and clouds in it, over a patch of corrected reflectance."""

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from scripts.starter.patches import SIDE, Dice, blur
from scripts.starter.planes import BLUE, NIR, SWIR1, SWIR2, Example


def spectrum(*values: float) -> Array:
    """Return a value for each band, shaped to multiply planes."""
    return np.array(values, np.float32)[:, None, None]


RAYLEIGH = spectrum(0.062, 0.036, 0.02, 0.008, 0, 0.001, 0)
WAVELENGTH = spectrum(0.49, 0.56, 0.665, 0.84, 1.375, 1.61, 2.19)
# Optical depths straight down. Ozone leaves a dip in green under a low sun.
OZONE = spectrum(0.009, 0.03, 0.019, 0, 0, 0, 0)
VAPOUR = spectrum(0, 0, 0.002, 0.012, 0, 0.012, 0.025)
WINDOW = spectrum(1, 1, 1, 1, 0, 1, 1)  # 1375 nm misses the low air
SKY = spectrum(1.6, 1.35, 1.1, 1, 1, 0.7, 0.6)  # the colour of the light in a cloud's shadow
OPAQUE = 0.62  # the reflectance at which a cloud hides the ground


def own_glow(example: Example) -> Array:
    """Return roughly what the clear air adds to a chip."""
    darkest = np.nanpercentile(example.image[BLUE], 0.5) if example.level == "l1c" else 0
    return np.asarray(RAYLEIGH * np.float32(min(1.25, darkest / 0.075)))


def through_air(image: Planes, level: str, dice: Dice, low_sun: float = 0.25) -> Planes:
    """Add what top-of-atmosphere data has, or what a correction has left or taken too much.

    `low_sun` is the chance of a long path through the air.
    """
    aerosol = (WAVELENGTH / 0.49) ** -dice.between(0.6, 2) * WINDOW
    if level == "l2a":
        glow = aerosol * (dice.scale(0.002, 0.02) * dice.between(-0.9, 0.6))
        return np.asarray(image * (1 - 1.3 * glow) + glow, np.float32)
    path = dice.scale(2.8, 11) if dice.chance(low_sun) else dice.between(2, 2.8)
    glow = RAYLEIGH * dice.between(0.8, 1.2) * (path / 2) ** 0.8 + aerosol * dice.scale(0.002, 0.04)
    passed = np.exp(-OZONE * path * dice.between(0.7, 1.2) - VAPOUR * dice.between(0, 4))
    return np.asarray((image * (1 - dice.between(1, 1.3) * glow) + glow) * passed, np.float32)


def shaded(image: Planes, sun: Plane | float, dice: Dice) -> Planes:
    """Dim what gets only a share of the sunlight."""
    return np.asarray(image * (sun + (1 - sun) * SKY * dice.between(0.14, 0.4)), np.float32)


def veil(dice: Dice, side: int = SIDE, even: float = 0.4) -> Plane:
    """Return the opacity of smooth, perhaps streaky cloud. With the chance `even` it has no gap."""
    field = dice.noise(3.0 if dice.chance(0.5) else 2.4, side)
    if dice.chance(0.4):
        turn, long = dice.between(0, np.pi), dice.between(0.15, 0.6)
        across, along = [np.cos(turn), np.sin(turn)], [-long * np.sin(turn), long * np.cos(turn)]
        field = ndimage.affine_transform(field, [across, along], side // 2, order=1, mode="mirror")
    field = (field - field.mean()) / (field.std() + 0.2)
    if dice.chance(even):
        depth = dice.scale(0.012, 0.4) if dice.chance(0.8) else dice.scale(0.3, 1.5)
        depth = dice.scale(0.045, 0.11) if dice.chance(0.35) else depth  # the hardest to see
        return np.asarray(depth * np.exp(field * dice.scale(0.02, 0.4)), np.float32)
    wisps = np.maximum(field + dice.between(-0.6, 1.2), 0)
    return np.asarray(wisps * dice.scale(0.04, 0.35), np.float32)


def covered(image: Planes, opacity: Plane, high: bool, dice: Dice) -> Planes:
    """Put a cloud over a scene. Ice, which is usual up high, is dark in the SWIR."""
    swir = dice.between(0.17, 0.7) if dice.chance(0.7 if high else 0.12) else dice.between(0.6, 1)
    blueness = dice.between(-0.02, 0.1)
    colour = spectrum(1 + blueness, 1 + blueness / 4, 1, dice.between(0.99, 1.12), 0, 0, 0)
    colour[SWIR1], colour[SWIR2] = swir, swir * dice.between(0.65, 1.05)
    own = np.repeat(opacity[None], len(image), axis=0)
    if dice.chance(0.7 if high else 0.3):  # Sentinel-2 sees each band a moment apart
        step = dice.rng.normal(0, 1.2 if high else 0.4, 2)
        for band, delay in (BLUE, -0.5), (BLUE + 2, 0.5), (NIR, -0.25):
            own[band] = _shifted(opacity, step * delay)
    hidden = np.minimum(opacity, 1)
    # Thin cloud may be hazy and blue, or yellow where a correction took the air off it.
    colour = colour * (
        1 + ((WAVELENGTH / 0.6) ** dice.between(-0.6, 0.3) - 1) * np.exp(-3 * opacity)
    )
    # What is seen through a cloud is blurred, the more the thicker it is.
    direct = np.exp(-dice.between(0.5, 6) * opacity)
    beneath = direct * image + (1 - direct) * ndimage.uniform_filter(
        image, (1, *[19 if high else 9] * 2)
    )
    through = (1 - hidden) ** 2 / (1 - np.minimum(hidden * beneath, 0.95))
    through *= 1 + dice.between(0, 1.2) * hidden
    return np.asarray(colour * (OPAQUE * own) + beneath * through, np.float32)


def _shifted(plane: Plane, step: Array) -> Plane:
    for axis, pixels in enumerate(step.clip(-1, 1).tolist()):
        weights = [max(pixels, 0), 1 - abs(pixels), max(-pixels, 0)]
        plane = ndimage.correlate1d(plane, weights, axis, mode="nearest")
    return plane


def glow_between(opacity: Plane, dice: Dice) -> Planes:
    """Return the light that clouds scatter into the clear air beside them."""
    hidden = np.minimum(opacity, 1).astype(np.float32)
    around = 0.5 * (ndimage.uniform_filter(hidden, 41) + hidden.mean())
    colour = (WAVELENGTH / 0.49) ** -dice.between(0.2, 1.2) * WINDOW
    return np.asarray(
        colour * np.minimum(around * dice.between(0, 0.25), 0.05) * (1 - hidden), "f4"
    )


def glint(water: Plane, dice: Dice) -> Planes:
    """Return the sun's glow on water: nearly white, even or in slicks, and rough at fine scale."""
    rough = 1 + dice.noise(1.2) * dice.scale(0.003, 0.15) + dice.noise(2.4) * dice.scale(0.005, 0.2)
    colour = spectrum(0.9, 0.95, 1, 1.03, 0, dice.between(0.85, 1.15), dice.between(0.75, 1.05))
    return np.asarray(
        colour * blur(water, 0.5) * rough.clip(0) * dice.scale(0.01, 0.11), np.float32
    )
