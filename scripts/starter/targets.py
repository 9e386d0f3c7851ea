"""What each pixel of a chip is, from people's labels, the teacher, SCL and spectral rules.

Targets are planes in the order of the network's outputs, from 0 to 1, and NaN where the sources
are silent or disagree. "high" is asked only of cloud, and "water" and "snow" only of clear pixels.
"""

import re
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.masks.codes import Code, Meaning
from scripts.starter.corpus import CIRRUS, SWIR1, Chip

CLOUD, SHADOW, HIGH, WATER, SNOW = range(5)

CLOUD_FREE = re.compile(
    "eurosat|bigearthnet|terramesh|vinciguerra|sea_ship|cloudfree_|turbid|patch_10000\\."
)
# Surf, salt and ice cloud pass the snow rule too, so it applies only where snow lies.
WINTRY = re.compile(
    "biomassters|vinciguerra|spring_s2_26|T34WFU|patch_10000\\.|SnowIce|Water_01|Forest_05|Wetlands_01"
)


@dataclass(frozen=True)
class Example:
    """Reflectance with its targets."""

    name: str
    level: str
    image: Planes
    targets: Planes


def label(chip: Chip, opinions: Array) -> Example:
    """Combine every source that speaks of a chip. `opinions` are the teacher's."""
    cloud, shadow = (_agreed(*opinions[:, kind]) for kind in (1, 2))
    # The teacher's shadows spill a pixel over their edge, and appear on open water far from cloud.
    shadow[(shadow > 0.5) & ~ndimage.binary_erosion(shadow > 0.5, border_value=1)] = np.nan
    # It also takes an even grey sky for clear. Only unbroken snow is this bright even in its
    # darkest corner, and the rules below put those chips right.
    darkest = np.nanpercentile(chip.image[0], 1) - (0.05 if chip.level == "l1c" else 0)
    if darkest > (0.3 if WINTRY.search(chip.name) else 0.2):
        cloud[:] = 1
    elif darkest > 0.1 and not re.search(f"29RKH|{WINTRY.pattern}", chip.name):
        cloud[cloud < 0.5] = np.nan
    if chip.scl is not None:
        cloud[(chip.scl == Meaning.LOW_CLOUD) & (cloud < 0.5) & (chip.image[0] > 0.3)] = np.nan
        shadow[(chip.scl == Meaning.SHADOW) & (shadow < 0.5)] = np.nan
    if CLOUD_FREE.search(chip.name):
        seen = ndimage.binary_dilation(opinions[:, 1].min(axis=0) > 0.8, iterations=8)
        doubt = seen & ("bigearthnet" in chip.name)
        cloud, shadow = np.where(doubt, cloud, 0), np.where(doubt, shadow, 0)
    if chip.people is not None:
        cloud, shadow = _with_people(chip.people, cloud, shadow)
    if not (cloud > 0.5).any():
        shadow[shadow > 0.2] = np.nan
    shadow = np.where(cloud > 0.5, np.minimum(np.nan_to_num(shadow), 1 - cloud), shadow)
    clear = (cloud < 0.3) & (shadow < 0.3)
    high = np.where(cloud > 0.5, _high(chip), np.nan)
    surface = np.where(clear, _surface(chip), np.nan)
    targets = np.stack([cloud, shadow, high, *surface]).astype(np.float32)
    targets[:, np.isnan(chip.image[0])] = np.nan
    inner = np.s_[:, 5:-5, 5:-5] if re.search("narrabeen|vinciguerra", chip.name) else np.s_[:]
    return Example(chip.name, chip.level, chip.image[inner], targets[inner])  # less a nodata rim


def codes(targets: Planes) -> Array:
    """Return mask codes, with nodata wherever a target that is needed is unknown."""
    yes, no = targets > 0.6, targets < 0.4
    clear = no[CLOUD] & no[SHADOW]
    return np.select(
        [
            yes[CLOUD] & yes[HIGH],
            yes[CLOUD] & no[HIGH],
            no[CLOUD] & yes[SHADOW],
            clear & yes[SNOW],
            clear & yes[WATER],
            clear & no[SNOW] & no[WATER],
        ],
        [
            Code.HIGH_CLOUD,
            Code.LOW_CLOUD,
            Code.SHADOW,
            Code.SNOW,
            Code.WATER,
            Code.GROUND,
        ],
    ).astype(np.uint8)


def _agreed(first: Plane, second: Plane) -> Plane:
    return np.where(abs(first - second) < 0.5, (first + second) / 2, np.nan)


def _either(yes: Array, no: Array) -> Plane:
    return np.where(yes == no, np.nan, yes)


def _with_people(people: Array, cloud: Plane, shadow: Plane) -> tuple[Plane, Plane]:
    """People's word stands wherever their legend can tell."""

    def overruled(classes: int, guess: Plane) -> Plane:
        said = _either(
            (people > 0) & (people | classes == classes), (people > 0) & (people & classes == 0)
        )
        return np.where(np.isnan(said), guess, said)

    return overruled(Meaning.CLOUD, cloud), overruled(Meaning.SHADOW, shadow)


def _high(chip: Chip) -> Plane:
    """The cirrus band sees only what is high. Without it, thin cloud far from thick counts."""
    thick, cirrus = chip.image[0] > 0.3, chip.image[CIRRUS]
    if chip.has(CIRRUS):
        return _either(cirrus > np.where(thick, 0.05, 0.012), cirrus < np.where(thick, 0.03, 0.006))
    near_thick = ndimage.maximum_filter(thick, 9)
    thin = chip.scl == Meaning.HIGH_CLOUD if chip.scl is not None else np.zeros_like(near_thick)
    return _either(thin & ~near_thick, near_thick)


def _surface(chip: Chip) -> Planes:
    """Return water and snow by rule, leaving the doubtful middle unknown."""
    blue, green, red, nir, _, swir, _ = np.maximum(chip.image, 0.001)
    wet = (green - nir) / (green + nir)
    haze = 0.15 if chip.level == "l1c" else 0.0  # haze adds to green, and so to the index
    if chip.has(SWIR1):
        ndsi = (green - swir) / (green + swir)
        water = (nir < 0.16) & ((wet > haze) & (swir < 0.06) | (nir < 0.03) & (swir < 0.015))
        water |= (wet > haze + 0.1) & (nir < 0.1)
        land = (wet < haze - 0.15) & (swir > 0.035) | (swir > 0.13)
        snow, bare = (ndsi > 0.45) & (nir > 0.18) & (green > 0.2), (ndsi < 0.15) | (green < 0.12)
    else:
        water = (wet > haze + 0.05) & (nir < 0.14) | (nir < 0.025)
        land = (wet < haze - 0.12) & (nir > 0.09) | (nir > 0.22)
        snow, bare = np.zeros_like(water), np.ones_like(water)
    if not WINTRY.search(chip.name):
        snow, bare = np.zeros_like(water), ~(snow & (blue > red) & ("worldcereal" in chip.name))
    elif "vinciguerra" in chip.name or "Water_01" in chip.name:
        water &= nir < 0.05  # shaded rock and snow pass for water
    if chip.scl is not None:
        land &= chip.scl != Meaning.WATER
    return np.stack([_either(water, land | snow), _either(snow, bare | water)])
