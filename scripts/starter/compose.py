"""Training patches: real ones, and real clouds with their shadows laid over other ground."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from scripts.starter.corpus import BLUE, CIRRUS, NIR, SWIR1, SWIR2
from scripts.starter.patches import SIDE, Dice, Shelf, blur, surface_of, through_air
from scripts.starter.surfaces import IS_SNOW, IS_WATER, Surfaces, with_relief
from scripts.starter.targets import CLOUD, SNOW, WINTRY, Example

SHARES = (0.5, 0.44, 0.06)  # of real patches, composites, and made-up overcast
PEOPLE_WEIGHT = 1.6
REACH = 56  # the furthest that a shadow lies from its cloud, in pixels
WIDE = SIDE + 2 * REACH
OPAQUE = 0.62  # the reflectance at which a cloud hides the ground


class Composer:
    """Draws patches of reflectance with their targets."""

    def __init__(self, examples: Sequence[Example], points: Path) -> None:
        def weight(example: Example) -> float:
            cloudy = np.mean(example.targets[CLOUD] > 0.5)
            people = PEOPLE_WEIGHT if example.name.startswith("labelled") else 1
            return people * (2 if 0.02 < cloudy < 0.98 else 1)

        self._real = Shelf(
            [
                (e.name, np.concatenate([surface_of(e), e.image, e.targets]), weight(e))
                for e in examples
            ]
        )
        mattes = [(e.name, matte[None], 1.0) for e in examples if (matte := _matte(e)) is not None]
        self._mattes, self._surfaces = Shelf(mattes), Surfaces(examples, points)

    def patch(self, dice: Dice) -> tuple[Planes, Planes]:
        """Return reflectance with every band that the source has, and targets."""
        makers = self._from_life, self._made_up, _overcast
        image, targets = makers[dice.rng.choice(3, p=SHARES)](dice)
        if dice.chance(0.08):  # the edge of a swath
            y, x = np.mgrid[:SIDE, :SIDE] - SIDE // 2
            angle = dice.between(0, 2 * np.pi)
            image[:, x * np.cos(angle) + y * np.sin(angle) > dice.between(0, 60)] = np.nan
        if dice.chance(0.06):  # exports for display clip the visible bands
            image[:NIR] = np.minimum(image[:NIR], dice.between(0.35, 0.7))
        missing = np.isnan(image[:CIRRUS]).any(axis=0)
        image[:, missing], targets[:, missing] = np.nan, np.nan
        return image, targets

    def _from_life(self, dice: Dice) -> tuple[Planes, Planes]:
        planes = self._real.draw(dice)
        step = dice.one_of(1, 1, 1, 2) if dice.chance(0.75) else dice.between(0.6, 1.3)
        as_seen = dice.chance(0.5)
        piece = dice.crop(planes, step, SIDE)
        image = piece[7:14] if as_seen else through_air(piece[:7], dice)
        return image * dice.tint(0.02) * np.float32(dice.scale(0.85, 1.18)), piece[14:].copy()

    def _made_up(self, dice: Dice) -> tuple[Planes, Planes]:
        ground = self._surfaces.make(dice)
        image, zero = ground[:7], np.zeros((SIDE, SIDE), np.float32)
        layers = []  # from the ground up: (opacity, whether it is high)
        if dice.chance(0.62):
            layers.append((self._cumulus(dice), False))
        if dice.chance(0.25):
            layers.append((_veil(dice), dice.chance(0.75)))

        sun, angle = (
            zero + 1,
            np.radians(dice.between(20, 170) if dice.chance(0.9) else dice.between(0, 360)),
        )
        for opacity, high in layers:
            far = REACH if high else dice.scale(4, REACH)
            top, left = REACH - round(far * np.cos(angle)), REACH + round(far * np.sin(angle))
            # A high cloud's shadow falls far away: take it from elsewhere.
            overhead = (opacity[::-1] if high else opacity)[top : top + SIDE, left : left + SIDE]
            sun *= np.exp(
                -np.maximum(overhead - 0.02, 0)
                * (dice.between(1, 2.5) if high else dice.between(4, 11))
            )
        sun = blur(sun, dice.between(0.5, 1))
        sky = np.array([1.6, 1.35, 1.1, 1, 1, 0.7, 0.6], np.float32)[:, None, None] * dice.between(
            0.14, 0.36
        )
        image = image * (sun + (1 - sun) * sky)
        # Cloud takes the sunlight from the air below it too, and scatters some of its own sideways.
        image = image + np.float32(dice.between(0, 0.008)) * sun

        total, thin, cirrus = zero.copy(), zero.copy(), zero + dice.scale(0.0005, 0.003)
        # Over high, dry land the cirrus band sees the ground.
        snowy = np.mean(ground[IS_SNOW] > 0.5) > 0.5
        if dice.chance(0.5 if snowy else 0.12):
            cirrus += image[SWIR1] * (dice.scale(0.05, 1) if snowy else dice.scale(0.005, 0.1))
        for opacity, high in layers:
            here = opacity[REACH:-REACH, REACH:-REACH]
            image = _covered(image, here, high, dice)
            cirrus *= 1 - 0.7 * np.minimum(here, 1)
            cirrus += here * (dice.scale(0.08, 0.4) if high else dice.scale(0.002, 0.025))
            total, thin = total + here, thin + here * high
        image = _as_seen(image, cirrus, 0.65 if snowy else 0.2, dice)

        cloud = np.clip(
            (np.maximum(total, 0.5 * ndimage.maximum_filter(total, 3)) - 0.035) / 0.07, 0, 1
        )
        shadow = np.clip((0.72 - sun) / 0.3, 0, 1) * (1 - cloud)
        shadow[(ground[IS_WATER] > 0.5) & (ground[:NIR].mean(axis=0) < 0.03) & (shadow > 0.2)] = (
            np.nan
        )
        is_high = np.where(cloud > 0.5, thin > 0.5 * total, np.nan)
        surface = np.where((cloud < 0.5) & (sun > 0.5), ground[[IS_WATER, IS_SNOW]], np.nan)
        return image, np.stack([cloud, shadow, is_high, *surface]).astype(np.float32)

    def _cumulus(self, dice: Dice) -> Plane:
        step = dice.one_of(1, 1, 2) if dice.chance(0.7) else dice.between(0.5, 1)
        matte = dice.crop(self._mattes.draw(dice), step, WIDE)[0]
        if step < 1:
            matte = blur(matte, 0.5 / step)
        if dice.chance(0.35):  # leave only some of the clouds
            matte = matte * np.clip(dice.noise(3.0, WIDE) * 2 - dice.between(-1, 1.5), 0, 1)
        return np.asarray(
            matte * (dice.scale(0.8, 1.3) if dice.chance(0.75) else dice.between(0.25, 0.8)),
            np.float32,
        )


def _as_seen(image: Planes, cirrus: Plane, low_sun: float, dice: Dice) -> Planes:
    image = through_air(image, dice, low_sun)
    image[CIRRUS] = cirrus
    noise = dice.rng.standard_normal(image.shape, np.float32)
    return np.asarray(image + noise * np.float32(dice.scale(2e-4, 1e-3)))


def _overcast(dice: Dice) -> tuple[Planes, Planes]:
    """Return an unbroken deck, smooth or lumpy. Under a low sun it looks much like snowy hills."""
    high, lumpy = dice.chance(0.45), dice.chance(0.5)
    swir = dice.scale(0.14, 0.5) if dice.chance(0.85 if high else 0.2) else dice.between(0.45, 0.9)
    nir = dice.between(0.99, 1.13)
    colour = [dice.between(0.98, 1.12), 1, 1, nir, 0, swir, swir * dice.between(0.65, 1.2)]
    depth = np.exp(dice.noise(dice.one_of(1.8, 2.4, 3.0)) * dice.scale(0.008, 0.15))
    deck = np.zeros((9, SIDE, SIDE), np.float32)
    deck[:7] = np.reshape(colour, (7, 1, 1)) * dice.between(0.28, 1) * depth
    if lumpy:
        deck = with_relief(deck, dice, dice.scale(0.02, 0.25), dice.between(0.6, 2))
    cirrus = deck[SWIR1] * dice.between(0.25, 1.2) if high else deck[NIR] * dice.scale(0.002, 0.025)
    targets = np.ones((5, SIDE, SIDE), np.float32) * np.reshape(
        [1, 0, high, np.nan, np.nan], (5, 1, 1)
    )
    return _as_seen(deck[:7], cirrus, 0.35, dice), targets.astype(np.float32)


def _matte(example: Example) -> Plane | None:
    """Return a chip's clouds as opacity, if the ground under them is dark and even enough."""
    blue, cloud = example.image[BLUE], example.targets[CLOUD]
    clear = cloud < 0.2
    if not np.mean(cloud > 0.5) > 0.03 or clear.mean() < 0.1 or min(blue.shape) < 100:
        return None
    floor, ceiling = np.percentile(blue[clear], [60, 90])
    if ceiling - floor > 0.04 or WINTRY.search(example.name) or (example.targets[SNOW] > 0.5).any():
        return None
    inside = blur(((cloud > 0.4) | (blue > floor + 0.15)).astype(np.float32), 1)
    return np.asarray(np.nan_to_num(np.clip((blue - floor) / OPAQUE, 0, 1.8) * inside), np.float32)


def _veil(dice: Dice) -> Plane:
    """Return smooth, perhaps streaky cloud, from a wisp to an overcast."""
    field = dice.noise(3.0 if dice.chance(0.5) else 2.4, WIDE)
    if dice.chance(0.5):
        turn, long = dice.between(0, np.pi), dice.between(0.15, 0.6)
        matrix = np.array(
            [[np.cos(turn), np.sin(turn)], [-long * np.sin(turn), long * np.cos(turn)]]
        )
        field = ndimage.affine_transform(field, matrix, WIDE // 2, order=1, mode="mirror")
    field = (field - field.mean()) / (field.std() + 0.2)
    if dice.chance(0.35):
        return np.asarray(dice.scale(0.18, 1.5) * np.exp(field * dice.scale(0.02, 0.3)), np.float32)
    return np.asarray(
        np.maximum(field + dice.between(-0.6, 1.2), 0) * dice.scale(0.05, 0.35), np.float32
    )


def _covered(image: Planes, opacity: Plane, high: bool, dice: Dice) -> Planes:
    """Put a cloud over a scene. Ice, which is usual up high, is dark in the SWIR."""
    swir = dice.between(0.17, 0.7) if dice.chance(0.7 if high else 0.12) else dice.between(0.6, 1)
    blueness = dice.between(-0.02, 0.1)
    colour: Array = np.array(
        [1 + blueness, 1 + blueness / 4, 1, dice.between(0.99, 1.12), 0, 0, 0], np.float32
    )
    colour[SWIR1], colour[SWIR2] = swir, swir * dice.between(0.65, 1.05)
    hidden = np.minimum(opacity, 1)
    # What is seen through a cloud is blurred, the more the thicker it is.
    direct = np.exp(-3 * opacity)
    beneath = direct * image + (1 - direct) * ndimage.uniform_filter(image, (1, 9, 9))
    through = (1 - hidden) ** 2 / (1 - np.minimum(hidden * beneath, 0.95)) * (1 + 0.3 * hidden)
    return np.asarray(colour[:, None, None] * (OPAQUE * opacity) + beneath * through, np.float32)
