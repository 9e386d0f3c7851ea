"""The spectral indices of a time series. Standard library only, as the options list them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..sensors.missions import BLUE, GREEN, NIR, RED, SWIR1, SWIR2

DARKEST = 1e-4  # an atmospheric correction may leave less, which would take a ratio past 1


class Index(NamedTuple):
    """`formula` takes the reflectance of `bands`, as arrays."""

    bands: tuple[str, ...]
    formula: Callable[..., Any]


def _normalised_difference(first: Any, second: Any) -> Any:
    first, second = first.clip(DARKEST), second.clip(DARKEST)
    return (first - second) / (first + second)


def _evi(nir: Any, red: Any, blue: Any) -> Any:
    return 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1).clip(0.1)  # 0 on a blue roof


INDICES = {
    "ndvi": Index((NIR, RED), _normalised_difference),
    "ndwi": Index((GREEN, NIR), _normalised_difference),
    "ndmi": Index((NIR, SWIR1), _normalised_difference),
    "nbr": Index((NIR, SWIR2), _normalised_difference),
    "evi": Index((NIR, RED, BLUE), _evi),
}


def index_named(name: str) -> Index:
    """Return one of `INDICES`, or else the band of that name as it is."""
    return INDICES.get(name) or Index((name.upper(),), lambda band: band)
