"""Hills and mountains for made-up ground. Their shade is neither cloud shadow nor water."""

from functools import cache

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Plane, Planes
from cloudmask_core.scene.simulated import fractal
from scripts.starter.air import spectrum
from scripts.starter.patches import Dice, blur

IS_WATER, IS_SNOW = 7, 8  # a surface is the seven bands, then these two targets
SKY = spectrum(0.36, 0.28, 0.22, 0.16, 0, 0.1, 0.09)  # what is left in the shade
RANGES = 80


def joined(under: Planes, over: Planes, share: Plane) -> Planes:
    """Lay one surface over another."""
    out = under + (over - under) * share.astype(np.float32)
    out[IS_WATER:] = np.where(share > 0.5, over[IS_WATER:], under[IS_WATER:])
    return out


def with_relief(ground: Planes, dice: Dice, depth: float = 0, softness: float = 0) -> Planes:
    """Light made-up hills from the east."""
    ridges = -abs(dice.noise(3.0)) + 0.6 * dice.noise(2.4)
    down, across = np.gradient(blur(ridges, softness))
    angle = dice.between(-1.2, 1.2)
    facing = -across * np.cos(angle) + down * np.sin(angle)
    sun = 1 + facing / facing.std() * (depth or dice.between(0.1, 0.7))
    return lit(ground, sun.clip(0, 1.3))


def lit(ground: Planes, sun: Plane, sky: float = 1) -> Planes:
    """Give each slope its share of the sunlight. Water is flat."""
    ground[:7] *= 1 + (sun - 1) * (1 - sky * SKY) * ~(ground[IS_WATER] > 0.5)
    return ground


def mountains(dice: Dice) -> Planes:
    """Return heights of unit spread, and the sunlight on them."""
    return dice.crop(_range(int(dice.rng.integers(RANGES))))


@cache
def _range(seed: int) -> Planes:
    rng, shape = np.random.default_rng(seed), (384, 384)
    size = np.exp(rng.uniform(np.log(60), np.log(300)))
    height = 0.5 * fractal(shape, rng, 2.3, size) - abs(fractal(shape, rng, 2.8, size))
    height /= height.std()
    slope = np.gradient(height, axis=1)
    rise = slope.std() * rng.uniform(0.6, 2.5)  # of a ray towards the sun, in the east
    above = height - rise * np.arange(shape[1])
    cast = np.maximum.accumulate(above[:, ::-1], axis=1)[:, ::-1] > above
    sun = blur((1 - slope / rise).clip(0, 1.45) * ~cast, 0.6)
    turned = ndimage.rotate([height, sun], rng.uniform(0, 75), (1, 2), reshape=False, order=1)
    return np.asarray(turned[:, 64:-64, 64:-64], np.float32)
