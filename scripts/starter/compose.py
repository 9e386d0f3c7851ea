"""Training patches: real ones, and real clouds with their shadows laid over other ground."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from scripts.starter import air
from scripts.starter.air import OPAQUE
from scripts.starter.patches import SIDE, Dice, Shelf, blur, shrunk
from scripts.starter.planes import (
    BLUE,
    CIRRUS,
    CLOUD,
    FAINT,
    HIGH,
    NIR,
    SCL,
    SHADOW,
    SNOW,
    SWIR1,
    WATER,
    Example,
)
from scripts.starter.surfaces import Surfaces
from scripts.starter.terrain import IS_SNOW, IS_WATER, with_relief

SHARES = (0.46, 0.49, 0.05)  # of real patches, composites, and made-up overcast
WEIGHTS = {  # of real chips, by the first pattern that fits their name; the rest have 1
    "^labelled/driv": 9,
    "alberta": 4,
    "^labelled/": 3.5,
    "vinciguerra": 5,
    "T49JGM": 4,
    "worldcereal": 3,
}
PREVIEWS = (3, 7)
REACH = 56  # the furthest that a shadow lies from its cloud, in pixels
WIDE = SIDE + 2 * REACH
# The blue that a veil adds: below the first it is clear, and above the second cloud.
VEILS = {"l1c": (0.024, 0.06), "l2a": (0.014, 0.028)}
CIRRUS_SEEN = 0.012  # Sen2Cor's threshold


class Patch(NamedTuple):
    """Reflectance of the seven bands, SCL's cirrus if it is real, and the targets."""

    image: Planes
    scl: Plane | None
    targets: Planes
    level: str


class Composer:
    """Draws patches of reflectance with their targets."""

    def __init__(self, examples: Sequence[Example], points: Path) -> None:
        real, mattes = [], []
        for example in examples:
            cloudy = np.mean(example.targets[CLOUD] > 0.5)
            weight = next((w for part, w in WEIGHTS.items() if re.search(part, example.name)), 1)
            if cloudy > 0.8 and np.nanmedian(example.image[BLUE]) < 0.16:
                weight *= 5  # real veils are few
            planes = np.concatenate([example.image, example.targets])
            sizes: dict[float, float] = (
                {1: 0.35, 1.5: 0.55, 3: 0.1} if example.size < 25 else {1: 0.9, 2: 0.1}
            )
            facts, matte = (example.level, air.own_glow(example)), _matte(example)
            for factor, share in sizes.items():
                about = example.name, planes[0].size
                share *= weight * (2 if 0.02 < cloudy < 0.98 else 1)
                real.append(((shrunk(planes, factor), *facts), *about, share))
                if matte is not None:
                    mattes.append((shrunk(matte[None], factor), *about, sizes[factor]))
            # A preview keeps one pixel in many, so that a cloud's edge is as sharp as a coast.
            for step in (step for step in PREVIEWS if min(planes.shape[1:]) >= 80 * step):
                preview = planes[:, ::step, ::step].copy()
                preview[SCL + 1 + SHADOW, preview[SCL + 1 + SHADOW] > 0.2] = np.nan
                real.append(((preview, *facts), example.name, planes[0].size, 0.12))
        self._real, self._mattes = Shelf(real), Shelf(mattes)
        self._surfaces = Surfaces(examples, points)

    def patch(self, dice: Dice) -> tuple[Planes, Planes, str]:
        """Return every input that such a scene can have, the targets, and the level."""
        makers = self._from_life, self._made_up, _overcast
        image, scl, targets, level = makers[dice.rng.choice(3, p=SHARES)](dice)
        if scl is None:
            scl = _sen2cor(image, dice) if level == "l2a" else np.full_like(image[0], np.nan)
        if level == "l2a" and not dice.chance(0.04):  # HLS keeps the band
            image[CIRRUS] = np.nan
        image = np.concatenate([image.clip(None, 2), scl[None]])
        if dice.chance(0.06):  # exports for display clip the visible bands
            image[:NIR] = np.minimum(image[:NIR], dice.between(0.35, 0.7))
        elif dice.chance(0.03):  # the brightest cloud saturates, and is then read as white
            image[: NIR + 1, (image[BLUE] > dice.between(0.5, 0.8)) & (targets[CLOUD] > 0.5)] = 1.4
        missing = np.isnan(image[:CIRRUS]).any(axis=0)
        image[:, missing], targets[:, missing] = np.nan, np.nan
        return image, targets, level

    def _from_life(self, dice: Dice) -> Patch:
        planes, level, glow = self._real.draw(dice)
        piece = dice.crop(planes, pad=dice.chance(0.6))
        image, scl, targets = piece[:SCL].copy(), piece[SCL], piece[SCL + 1 :].copy()
        missing, cloud = np.isnan(image), targets[CLOUD] > 0.5
        if missing[CIRRUS].all() and (targets[CLOUD] < 0.5).sum() == (~missing[BLUE]).sum():
            image[CIRRUS], missing[CIRRUS] = _dry_air(image[NIR], False, dice), missing[BLUE]
        changed = dice.chance(0.4)
        veiled, darkened = (
            dice.chance(0.12 if cloud.any() else 0.3),
            cloud.any() and dice.chance(0.15),
        )
        if changed:
            image, level = image - glow, "l1c" if dice.chance(0.42) else "l2a"
        if darkened:  # cloud in the shadow of a higher one is still cloud
            sun = np.exp(-_middle(self._cumulus(dice)) * dice.between(2, 6)).clip(0.1)
            image = air.shaded(image, blur(sun, 1.5), dice)
            targets[SHADOW] = np.where(cloud | (sun > 0.85), targets[SHADOW], np.nan)
            targets[SHADOW, ~cloud & (sun < 0.45)], targets[WATER:FAINT, sun < 0.6] = 1, np.nan
        elif cloud.any() and dice.chance(0.4):
            image += air.glow_between(0.6 * cloud, dice)
        elif not cloud.any() and np.mean(targets[WATER] > 0.5) > 0.2 and dice.chance(0.3):
            image += air.glint((targets[WATER] > 0.5).astype(np.float32), dice)
        if veiled := veiled and not missing[BLUE].all():
            middle = np.nan_to_num(np.median(image[:, ~missing[BLUE]][:, ::16], axis=1))
            image = np.where(missing, middle[:, None, None], image)
            below = 0 if changed else glow
            image = _veiled(image - below, targets, air.veil(dice, even=0.75), level, dice) + below
            image[missing] = np.nan
        if changed:
            image = air.through_air(image, level, dice)
        image *= dice.tint(0.02) * np.float32(dice.scale(0.87, 1.15))
        keeps_scl = level == "l2a" and not veiled and not np.isnan(scl).all()
        return Patch(image, scl if keeps_scl else None, targets, level)

    def _made_up(self, dice: Dice) -> Patch:
        ground, level = self._surfaces.make(dice), "l1c" if dice.chance(0.42) else "l2a"
        low = self._cumulus(dice) if dice.chance(0.58) else np.zeros((WIDE, WIDE), np.float32)
        if preview := dice.chance(0.06):
            step = int(dice.one_of(3, 4, 6))
            pieces = [[self._cumulus(dice)[::step, ::step] for _ in range(2)] for _ in range(2)]
            low = dice.crop(np.block(pieces)[None], WIDE)[0]
        angle = np.radians(dice.between(20, 170) if dice.chance(0.93) else dice.between(0, 360))
        far = dice.scale(1, 4) if preview else dice.scale(4, REACH)
        top, left = REACH - round(far * np.cos(angle)), REACH + round(far * np.sin(angle))
        overhead = low[top : top + SIDE, left : left + SIDE]
        sun = np.exp(-np.maximum(overhead - 0.02, 0) * dice.between(4, 11))
        if dice.chance(0.07):  # a high cloud's shadow falls far away
            sun *= np.exp(-air.veil(dice, even=0) * dice.between(1, 4))
        sun, here = blur(sun, dice.between(0.5, 1)), _middle(low)
        # Cloud takes the sunlight from the air below it too, and scatters some of its own sideways.
        image = air.shaded(ground[:7], sun, dice) + np.float32(dice.between(0, 0.008)) * sun
        snowy = bool(np.mean(ground[IS_SNOW] > 0.5) > 0.5)
        cirrus = _dry_air(image[SWIR1], snowy, dice)
        if here.any():
            image = air.covered(image, here, False, dice)
            cirrus = cirrus * (1 - 0.7 * np.minimum(here, 1)) + here * dice.scale(0.002, 0.03)
            image += air.glow_between(here, dice)
            if dice.chance(0.2):  # one cloud shades another
                upper = np.exp(-_middle(self._cumulus(dice)) * dice.between(2, 6))
                image = air.shaded(
                    image, 1 - (1 - blur(upper, 1.5)) * (4 * here).clip(0, 0.9), dice
                )
        image[CIRRUS] = cirrus

        reach = 1.1 * np.maximum(here, 0.5 * ndimage.maximum_filter(here, 3))
        cloud = (((here if preview else reach) - 0.035) / 0.07).clip(0, 1)
        lost = OPAQUE * ndimage.maximum_filter(here, 9) < _drowned(ground[BLUE]) + 0.02
        cloud[lost & (cloud > 0.2)] = np.nan
        dark = (ground[IS_WATER] > 0.5) & (ground[:NIR].mean(axis=0) < 0.03) & (sun < 0.66)
        shadow = np.where(dark | (cloud > 0.5), np.nan, ((0.8 - sun) / 0.3).clip(0, 1))
        surface = np.where((cloud < 0.5) & (sun > 0.5), ground[[IS_WATER, IS_SNOW]], np.nan)
        planes = [cloud, shadow, np.where(cloud > 0.5, 0, np.nan), *surface, 0 * here]
        targets = np.stack(planes).astype(np.float32)
        if dice.chance(0.24):
            image = _veiled(image, targets, air.veil(dice), level, dice)
        return Patch(_as_seen(image, level, 0.65 if snowy else 0.2, dice), None, targets, level)

    def _cumulus(self, dice: Dice) -> Plane:
        mattes = self._mattes.draw(dice)
        if dice.chance(0.25):  # larger clouds
            matte = dice.crop(mattes, WIDE // 2, turn=True)[0].repeat(2, 0).repeat(2, 1)
            matte = blur(matte, 0.9)
        else:
            matte = dice.crop(mattes, WIDE, turn=True)[0]
        if dice.chance(0.35):  # leave only some of the clouds
            matte = matte * np.clip(dice.noise(3.0, WIDE) * 2 - dice.between(-1, 1.5), 0, 1)
        depth = dice.scale(0.8, 1.3) if dice.chance(0.75) else dice.between(0.25, 0.8)
        return np.asarray(matte * depth, np.float32)


def _middle(wide: Plane) -> Plane:
    return wide[REACH:-REACH, REACH:-REACH]


def _dry_air(ground: Plane, snowy: bool, dice: Dice) -> Plane:
    """Return the cirrus band of a clear sky. Over high, dry land it sees the ground."""
    leak = dice.scale(0.08, 1.1) if snowy else dice.scale(0.005, 0.1)
    seen = ground * leak * dice.chance(0.5 if snowy else 0.08)
    noise = dice.rng.standard_normal(ground.shape, np.float32) * dice.scale(1e-4, 5e-4)
    return np.asarray(seen + noise + dice.scale(0.0006, 0.003), np.float32)


def _drowned(blue: Plane) -> Plane:
    """Return how much more a cloud must add, to be seen over ground this bright."""
    return np.asarray(0.35 * (blue - 0.07).clip(0, 0.25))


def _veiled(image: Planes, targets: Planes, opacity: Plane, level: str, dice: Dice) -> Planes:
    """Return the image under a veil, and change the targets to match."""
    high, added = dice.chance(0.6), OPAQUE * opacity
    own = opacity * (dice.scale(0.12, 0.8) if high else dice.scale(0.002, 0.04))
    cirrus = image[CIRRUS] * (1 - 0.7 * np.minimum(opacity, 1)) + own
    # Over bright ground and open water, a faint veil cannot be told from the ground or from glint.
    ground = ndimage.uniform_filter(ndimage.minimum_filter(image[BLUE], 15), 15)
    water = ndimage.uniform_filter((targets[WATER] > 0.5).astype(np.float32), 41)
    clear, cloudy = VEILS[level]
    # People draw cloud against its surroundings, and leave the haze between clouds alone.
    if (targets[CLOUD] > 0.5).mean() > 0.08:
        clear, cloudy = clear + 0.02, cloudy + 0.035
    elif opacity.min() < 0.3 * opacity.max():
        clear, cloudy = clear + 0.01, cloudy + 0.025
    plain = added > cloudy + _drowned(ground) + 0.07 * water**2
    faint = ~plain & (added > 1.3 * clear) & (own > CIRRUS_SEEN * (1.8 if level == "l1c" else 1))
    before, now = targets[CLOUD] > 0.5, plain | faint
    targets[CLOUD, (added > clear) & ~before] = np.nan
    targets[CLOUD, now], targets[FAINT, faint & ~before], targets[FAINT, plain] = 1, 1, 0
    targets[HIGH, now & before & high], targets[HIGH, now & ~before] = np.nan, high
    targets[HIGH, before & (opacity > 0.6) & high] = 1
    targets[SHADOW, now], targets[WATER:FAINT, now] = np.nan, np.nan
    if dice.chance(0.5):  # the ground lies in the shadow of more of the veil
        thickness = blur(opacity[::-1], 2) * dice.scale(1, 12)
        sun = np.exp(-thickness).clip(0.25)
        if np.mean(now) > 0.8 and dice.chance(0.4):  # or in that of a thick cloud out of sight
            sun = (sun * dice.between(0.2, 0.7)).clip(0.12)
        image = air.shaded(image, sun, dice)
        targets[SHADOW, (sun < 0.8) & ~(targets[SHADOW] > 0.5)] = np.nan
        targets[SHADOW, (sun < 0.45) & ~(targets[CLOUD] > 0.5)] = 1
    image = air.covered(image, opacity, high, dice)
    image[CIRRUS] = cirrus
    return image


def _sen2cor(image: Planes, dice: Dice) -> Plane:
    """Return SCL's cirrus: cells of 60 m whose cirrus band is high, unless the cloud is thick."""
    cell = int(dice.one_of(1, 2, 2))
    cirrus = image[CIRRUS, ::cell, ::cell].repeat(cell, 0).repeat(cell, 1)
    if dice.chance(0.06):  # cirrus so thin that the other bands do not show it
        cirrus = cirrus + (dice.noise(2.4) * 0.4 + 1) * dice.between(0.008, 0.02)
    thin = (cirrus > CIRRUS_SEEN * dice.scale(0.8, 1.4)) & (image[BLUE] < dice.between(0.18, 0.35))
    return np.asarray(thin + 0 * cirrus, np.float32)


def _as_seen(image: Planes, level: str, low_sun: float, dice: Dice) -> Planes:
    image = air.through_air(image, level, dice, low_sun)
    noise = dice.rng.standard_normal(image.shape, np.float32)
    return np.asarray(image + noise * np.float32(dice.scale(2e-4, 1e-3)))


def _overcast(dice: Dice) -> Patch:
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
    deck[CIRRUS] = (
        deck[SWIR1] * dice.between(0.25, 1.2) if high else deck[NIR] * dice.scale(0.002, 0.025)
    )
    values: Array = np.array([1, np.nan, high, np.nan, np.nan, 0], np.float32)[:, None, None]
    level = "l1c" if dice.chance(0.5) else "l2a"
    return Patch(_as_seen(deck[:7], level, 0.35, dice), None, values + 0 * deck[0], level)


def _matte(example: Example) -> Plane | None:
    """Return a chip's clouds as opacity, if the ground under them is dark and even enough."""
    blue, cloud = example.image[BLUE], example.targets[CLOUD]
    clear = cloud < 0.2
    if not np.mean(cloud > 0.5) > 0.03 or clear.mean() < 0.1 or min(blue.shape) < 100:
        return None
    floor, ceiling = np.percentile(blue[clear], [60, 90])
    if ceiling - floor > 0.04 or example.wintry or (example.targets[SNOW] > 0.5).any():
        return None
    inside = blur(((cloud > 0.4) | (blue > floor + 0.15)).astype(np.float32), 1)
    return np.asarray(np.nan_to_num(np.clip((blue - floor) / OPAQUE, 0, 1.8) * inside), np.float32)
