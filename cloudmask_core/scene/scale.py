"""Telling a scene's scale. Another scale would pass for a very dark scene, or for a cloudy one."""

from collections.abc import Mapping

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.scene.survey import Survey, thin
from cloudmask_core.sensors.missions import BLUE, NIR, QUANTIFICATION

MAX_REFLECTANCE = 10  # floats that stay below this are reflectance, not digital numbers
MAX_PER_CENT, MAX_CODE, MAX_DN = 130, 20, 20_000
# By its number of pixels, the infrared that a tenth of any land passes. A clip may be all shade.
DARKEST_LAND = {16_000: 1000, 1000: 450}
STRETCH = 65_535 / QUANTIFICATION


def holds_reflectance(name: str, survey: Survey) -> bool:
    """Whether the values are reflectance from 0 to 1."""
    fractions = [b for b in survey.values if survey.typical.get(b, 1) < MAX_REFLECTANCE]
    fractions = [b for b in fractions if (thin(survey.values[b]) % 1).any()]
    numbers = [b for b in survey.values if survey.typical.get(b, 0) > 20 * MAX_REFLECTANCE]
    if mixed := [b for b in fractions if numbers and survey.values[b].max() < 2]:
        raise CloudmaskError(
            f"The bands of {name} differ in scale: {mixed[0]} runs from 0 to 1, and {numbers[0]} "
            "into the hundreds. Give them all the same."
        )
    typical = [survey.typical[band] for band in survey.values.keys() & survey.typical]
    return survey.floats and max(typical or survey.typical.values()) < MAX_REFLECTANCE


def check_scale(
    name: str, survey: Survey, numbers: Mapping[str, Array], quantification: float, trusted: bool
) -> None:
    """Refuse `numbers`, the values in ten-thousandths, if they cannot be that.

    A `trusted` scale is refused only if no scene could have it.
    """
    if not numbers:
        return
    some = {band: thin(values) for band, values in numbers.items()}
    brightest = max(max(values.max(), -values.min()) for values in numbers.values())
    stored = brightest * quantification / QUANTIFICATION
    per_cents = survey.floats and all(
        np.percentile(abs(v), 99) < MAX_PER_CENT for v in some.values()
    )
    if brightest < MAX_CODE or (not trusted and (per_cents or stored == 255)):
        fault = f"none passes {stored:g}, as in a picture, a mask or per cents"
    elif any(np.mean(values > MAX_DN) > (0.75 if trusted else 0.25) for values in some.values()):
        fault = "many would pass 200 %, as Landsat's do, or values stretched to 65535"
    elif any(
        np.mean(values < -2000) > 0.05 and np.ptp(values[values < -2000])
        for values in some.values()
    ):
        fault = "many lie far below zero, as when they are standardised for a network"
    elif trusted:
        return
    elif quantification == QUANTIFICATION and _stretched(some):
        fault = "they come in steps of 6.55, as when stretched to 65535"
    elif _too_dark_for_land(numbers):
        fault = "its land would be nearly black"
    else:
        return
    raise CloudmaskError(
        f"The values of {name} do not look like reflectance times {quantification:g}: {fault}. "
        f"Give the value that stands for a reflectance of 1 with {spell('scale')}, such as "
        f"{spell('scale', 65535)}."
    )


def _stretched(numbers: Mapping[str, Array]) -> bool:
    """ESA's whole numbers, once stretched, use only one value in six or seven."""
    found = np.unique(np.concatenate(list(numbers.values())))
    near = np.abs(found - np.rint(found / STRETCH) * STRETCH) <= 1
    return len(found) >= 30 and bool(near.mean() > 0.95)


def _too_dark_for_land(numbers: Mapping[str, Array]) -> bool:
    if not numbers.keys() >= {BLUE, NIR}:
        return False
    limit = next((v for pixels, v in DARKEST_LAND.items() if numbers[NIR].size >= pixels), 0)
    middle, high = np.percentile(thin(numbers[NIR]), [50, 90])
    return bool(0 < high < limit and middle > 1.1 * abs(np.median(thin(numbers[BLUE]))))
