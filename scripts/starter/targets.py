"""What each pixel of a chip is, from people, the teacher, other dates, cirrus and spectral rules.

A target is NaN where the sources are silent or disagree. "high" is asked only of cloud, "shadow"
only of the rest, and "water" and "snow" only of clear pixels.
"""

import re

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.masks.codes import Code, Meaning
from scripts.starter.corpus import Chip
from scripts.starter.dates import Change
from scripts.starter.planes import (
    BLUE,
    CIRRUS,
    CLOUD,
    HIGH,
    RED,
    SHADOW,
    SNOW,
    SWIR1,
    WATER,
    Example,
)

NEARLY_CLEAR = re.compile("bigearthnet|cloudfree_|sen2dwater/(?!tevere_2019)")
# Surf, salt and ice cloud pass the snow rule too, so it applies only where snow lies.
WINTRY = re.compile(
    r"biomassters|vinciguerra|spring_s2_26|T34WFU|patch_10000\."
    "|005009|SnowIce|Water_01|Forest_05|Wetlands_01"
)
MOUNTAINS = re.compile("vinciguerra|landslide")


def label(chip: Chip, opinions: Array, change: Change | None) -> Example:
    """Combine every source that speaks of a chip. `opinions` are the teacher's."""
    cloud, shadow = _taught(chip, opinions)
    if change and not chip.clear:
        doubt = ~change.plain & ~(cloud > 0.5)
        cloud = np.where(change.veiled & ~(cloud > 0.9), 1, np.where(doubt, np.nan, cloud))
    faint, wintry = np.zeros_like(cloud), bool(WINTRY.search(chip.name))
    if chip.has(CIRRUS) and chip.labels is None and not (wintry or MOUNTAINS.search(chip.name)):
        cirrus, missed = ndimage.median_filter(chip.image[CIRRUS], 3), ~(cloud > 0.5)
        cloud[missed & (cirrus > 0.009)] = np.nan
        cloud[missed & (cirrus > 0.016)], faint[missed & (cirrus < 0.035)] = 1, 1
    if chip.labels is not None:
        cloud, shadow = _with_labels(chip.labels, cloud, shadow)
    if not (cloud > 0.5).any():
        shadow[shadow > 0.2] = np.nan
    shadow[cloud > 0.5] = np.nan
    high = np.where(cloud > 0.5, _high(chip), np.nan)
    surface = np.where((cloud < 0.3) & (shadow < 0.3), _surface(chip), np.nan)
    targets = np.stack([cloud, shadow, high, *surface, faint * (cloud > 0.5)]).astype(np.float32)
    targets[:, np.isnan(chip.image[BLUE])] = np.nan
    inner = np.s_[:, 3:-3, 3:-3] if re.search("narrabeen|vinciguerra", chip.name) else np.s_[:]
    facts = chip.name, chip.site, chip.level, chip.size, wintry
    return Example(*facts, chip.image[inner], targets[inner])  # less a nodata rim


def _taught(chip: Chip, opinions: Array) -> tuple[Plane, Plane]:
    """Return the teacher's cloud and shadow, less what it is known to get wrong."""
    cloud, shadow = (_agreed(*opinions[:, kind]) for kind in (1, 2))
    if chip.clear:
        return cloud, shadow
    # Its shadows spill a pixel over their edge, and appear on open water and on shaded slopes.
    shadow[(shadow > 0.5) & ~ndimage.binary_erosion(shadow > 0.5, border_value=1)] = np.nan
    if MOUNTAINS.search(chip.name) and not (cloud > 0.5).any():
        shadow[:] = 0
    if NEARLY_CLEAR.search(chip.name):
        seen = ndimage.binary_dilation(opinions[:, 1].min(axis=0) > 0.8, iterations=4)
        doubt = seen & ("cloudfree" not in chip.name)
        return np.where(doubt, cloud, 0), np.where(doubt, shadow, 0)
    # It takes a veil for clear, and even a grey sky. Only unbroken snow is as bright as that in its
    # darkest corner, and little but snow is as bright and grey as a veil all around.
    blue, wintry = chip.image[BLUE] - 0.06 * (chip.level == "l1c"), WINTRY.search(chip.name)
    if np.nanpercentile(blue, 1) > (0.3 if wintry else 0.2):
        cloud[:] = 1
    elif not wintry and np.mean(cloud > 0.5) < 0.12:  # between clouds, a glow is usual
        darkest = ndimage.grey_opening(np.nan_to_num(blue, nan=1), 31)
        cloud[(cloud < 0.5) & (darkest > 0.065) & (chip.image[BLUE] > 0.7 * chip.image[RED])] = (
            np.nan
        )
    if "gfmap" in chip.name:  # of which no date is surely clear
        cloud[cloud < 0.5] = np.nan
    if chip.scl is not None:
        cloud[(chip.scl == Meaning.LOW_CLOUD) & (cloud < 0.5) & (blue > 0.3)] = np.nan
        shadow[(chip.scl == Meaning.SHADOW) & (shadow < 0.5)] = np.nan
        if "worldcereal" not in chip.name:  # where other dates tell better
            cloud[(chip.scl == Meaning.HIGH_CLOUD) & (cloud < 0.5)] = np.nan
    return cloud, shadow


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


def _with_labels(labels: Array, cloud: Plane, shadow: Plane) -> tuple[Plane, Plane]:
    """Labels stand wherever their legend can tell."""

    def overruled(classes: int, guess: Plane) -> Plane:
        said = _either(
            (labels > 0) & (labels | classes == classes), (labels > 0) & (labels & classes == 0)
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
    blue, green, red, nir, _, swir, _ = np.maximum(chip.image[:7], 0.001)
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
    land |= ~water & (wet < -0.1) & (nir > 0.045) & ("fires" in chip.name)  # burn scars
    if chip.site.endswith("parana"):  # whose silt and glint pass for land
        water, land = (nir < 1.15 * red) & ~(swir > 0.9 * red), nir > 1.3 * red
        land &= swir > 0.1
    if MOUNTAINS.search(chip.name):  # where only a glacier's lake is water, and the rest is shade
        water = (wet > 0.25) & (green > 0.93 * blue) & ("vinciguerra" in chip.name) & ~snow
        water = ndimage.binary_opening(water)
        land = ~ndimage.binary_dilation(water, iterations=2)
    if not WINTRY.search(chip.name):
        snow, bare = np.zeros_like(water), ~(snow & (blue > red) & ("worldcereal" in chip.name))
    elif "Water_01" in chip.name:
        water &= nir < 0.05  # grey ice passes for water
    if chip.scl is not None:
        land &= chip.scl != Meaning.WATER
    return np.stack([_either(water, land | snow), _either(snow, bare | water)])
