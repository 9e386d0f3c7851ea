"""The check across dates: haze and shadow pass, and real change stays or has another colour.

It works on overviews: cells of about 60 m, with the planes blue, red, near infrared and class.
"""

from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.features.windows import slide, trim
from cloudmask_core.masks.codes import Code
from cloudmask_core.sensors.missions import BLUE, NIR, QUANTIFICATION, RED

BANDS = (BLUE, RED, NIR)
CELL = 60  # metres
FEWEST_DATES = 4
MOST_DAYS, MOST_DATES = 75, 12  # within which clear dates are sought, on either side
NEAREST = 3  # the clear ones of those that count
FEWEST_WITNESSES = 2

# In ten-thousandths of reflectance. The ground itself drifts, the more the longer the gap.
RISE, RISE_A_DAY = 170.0, 1.0
ONE_SIDED = 1.6  # times that rise, where no date on the other side shows that it has passed
REDDEST_HAZE = 1.2  # its rise in red, over that in blue; bare soil's is nearer 2
SHADE = 0.68  # the most of its infrared that shaded ground keeps
DIMMER = 0.85  # and of its red, which a shallow flood hardly lowers
HALO = 3  # cells on either side that vote on haze; on shadow, it is one
MAJORITY = 0.6
HAZY, SHADED, PLAIN, SNOWY = 1, 2, 3, 4  # a cell's own vote; 0 is none


def overview_of(bands: Sequence[Array], codes: Array, factor: int) -> Array:
    """Return the cells of `BANDS` and their codes. A cell's class is 0 unless it is all clear."""

    def cells(combine: np.ufunc, plane: Array) -> Array:
        return slide(combine, plane, factor, factor) if factor > 1 else plane

    means = np.stack([cells(np.add, band) for band in bands]) * (QUANTIFICATION / factor**2)
    kinds = cells(np.fmax, codes) * (cells(np.fmin, codes) >= Code.GROUND)
    kinds[np.isnan(means).any(axis=0)] = 0
    return np.concatenate([np.nan_to_num(means).clip(-9999, 29999), [kinds]]).astype(np.int16)


def haze_and_shadow(own: Array, others: Array, days: Array) -> tuple[Array, Array]:
    """Return where a date's overview is hazy and where shaded, less `HALO` cells all round.

    `others` are the overviews of other dates, nearest first, which are `days` later.
    """
    votes = _votes(own, others, days)

    def count(vote: Array, reach: int) -> Array:
        return trim(slide(np.add, vote.view(np.uint8), 2 * reach + 1), HALO - reach)

    def carried(vote: int, reach: int, fewest: int) -> Array:
        ayes = count(votes == vote, reach)
        return np.asarray((ayes >= fewest) & (ayes > MAJORITY * count(votes > 0, reach)))

    # Thin snow brightens the ground as haze does, and lies beside thicker snow.
    return carried(HAZY, HALO, 5) & (count(votes == SNOWY, HALO) < 3), carried(SHADED, 1, 3)


@kernel
def _votes(own: Array, others: Array, days: Array) -> Array:
    """Only ground votes: glint and silt come and go on water."""
    votes = np.zeros(own.shape[1:], np.uint8)
    for y in range(own.shape[1]):
        for x in range(own.shape[2]):
            if own[3, y, x] != Code.GROUND.value:
                votes[y, x] = SNOWY if own[3, y, x] == Code.SNOW.value else 0
                continue
            blue, red, nir = float(own[0, y, x]), float(own[1, y, x]), float(own[2, y, x])
            haze, shaded, dates, sides, faded = np.inf, True, 0, 0, False
            for side in (-1, 1):
                found, most, dimmed = 0, -np.inf, 0
                for n in range(len(days)):
                    if days[n] * side < 0 or others[n, 3, y, x] != Code.GROUND.value:
                        continue
                    its_red, its_nir = float(others[n, 1, y, x]), float(others[n, 2, y, x])
                    if its_nir < SHADE * nir and its_red < SHADE * red:
                        continue  # that date may lie in a shadow
                    rise, redder = blue - others[n, 0, y, x], red - its_red
                    # A flood or a fire takes the infrared, and leaves the red.
                    if not (nir < 1.8 * red and nir < 0.7 * its_nir):
                        white = rise - 2 * max(redder - REDDEST_HAZE * rise, 0)
                        most = max(most, white / (RISE + RISE_A_DAY * abs(days[n])))
                        dimmed += found < 2 and nir < SHADE * its_nir and red < DIMMER * its_red
                    faded = faded or (found == 0 and nir < DIMMER * its_nir)
                    found += 1
                    if found == NEAREST:
                        break
                if found:
                    haze, dates, sides = min(haze, most), dates + found, sides + 1
                shaded = shaded and found > 0 and dimmed == min(found, 2)
            if dates >= FEWEST_WITNESSES:
                # With one side, a loss of infrared may be a harvest as well as a veil's shade.
                hazy = haze > 1 if sides == 2 else haze > ONE_SIDED and not faded
                votes[y, x] = HAZY if hazy else SHADED if shaded else PLAIN
    return votes
