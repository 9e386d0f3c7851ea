"""Evidence from other dates of the same place: a rise in blue, and a loss of contrast."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane
from scripts.starter.corpus import Chip
from scripts.starter.planes import BLUE, NIR, RED

STACKS = re.compile("worldcereal|mscomposer|tfm|narrabeen|timeseries|sen2dwater")
NEAREST, REACH = 6, 13  # dates; pixels
MARGIN = 0.012  # by which a clear date's dark pixels may pass those of its clearer neighbours


class Change(NamedTuple):
    """`rise` is in blue reflectance. `contrast` is that of the ground, as a share of the usual."""

    rise: Plane
    contrast: Plane

    @property
    def veiled(self) -> Array:
        """Where the ground is brighter, if most of it is: fields that were harvested are too.

        A veil over its own shadow adds little, but takes away half the contrast.
        """
        rise, contrast = np.nanmedian(self.rise), np.nanmedian(self.contrast)
        if rise > 0.015 and contrast < 0.55:
            return np.asarray(self.rise > 0)
        return np.asarray((self.rise > 0.028) & (rise > 0.032) & (contrast < 1.1))

    @property
    def plain(self) -> Array:
        """Where the ground is no brighter than usual."""
        return np.asarray((self.rise < 0.015) | (self.rise < 0.022) & (self.contrast > 0.85))


def changes(chips: Iterable[Chip]) -> dict[str, Change]:
    """Compare each chip that belongs to a stack of dates with its nearest clear ones."""
    stacks: dict[tuple[object, ...], list[Chip]] = defaultdict(list)
    for chip in chips:
        if STACKS.search(chip.name):
            stacks[chip.site, chip.image.shape].append(chip)
    found = {}
    for stack in (stack for stack in stacks.values() if len(stack) > NEAREST):
        clear = _clear_dates(stack)
        for chip in stack:
            others = _nearest(chip, [other for other in clear if other is not chip], NEAREST)
            usual = np.median([np.nan_to_num(other.image[[BLUE, NIR]]) for other in others], axis=0)
            water = usual[1] < 0.08  # where glint comes and goes, and there is no contrast
            rise = np.nan_to_num(chip.image[BLUE] - usual[0], nan=1) * np.where(water, 0.5, 1)
            # Less than the median, so that a field that was harvested does not count.
            rise = ndimage.percentile_filter(rise, 35, REACH) + 0 * chip.image[BLUE]
            contrast = _contrast(chip) / np.median(list(map(_contrast, others)), axis=0)
            found[chip.name] = Change(rise, np.where(water, 0.7, contrast))
    return found


def _contrast(chip: Chip) -> Plane:
    detail = abs(ndimage.laplace(np.nan_to_num(chip.image[[RED, NIR]]), axes=(1, 2)))
    return np.asarray(ndimage.uniform_filter(detail.clip(0, 0.2).sum(axis=0), 2 * REACH) + 1e-4)


def _clear_dates(stack: Sequence[Chip]) -> list[Chip]:
    """Those whose dark and bright pixels are both about as dark as they get in that season."""
    levels = {chip.name: np.nanpercentile(chip.image[BLUE], [10, 90]) for chip in stack}
    plain = [chip for chip in stack if levels[chip.name][1] < 0.2]

    def is_clear(chip: Chip) -> bool:
        around = [levels[other.name] for other in _nearest(chip, plain, 2 * NEAREST - 3)]
        above = levels[chip.name] - np.percentile(around, 35, axis=0)
        return bool(above[0] < MARGIN and above[1] < 2 * MARGIN)

    return list(filter(is_clear, plain))


def _nearest(chip: Chip, others: Sequence[Chip], count: int) -> list[Chip]:
    """The same season of another year counts as 40 days away."""

    def distance(other: Chip) -> float:
        days = abs(((chip.date or datetime.date.min) - (other.date or datetime.date.min)).days)
        return min(days, 40 + abs((days + 182) % 365 - 182))

    return sorted(others, key=distance)[:count]
