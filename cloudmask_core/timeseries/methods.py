"""The methods of a composite. Standard library only, as the options list them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .indices import INDICES

if TYPE_CHECKING:
    from .compositing import Dates


class Method(NamedTuple):
    """Each pixel takes all its bands from the clear date of the highest `merit`, if there is one.

    `needs` are bands that it reads, whether or not they are written.
    """

    label: str
    merit: Callable[[Dates], Any] | None = None
    needs: tuple[str, ...] = ()
    dated: bool = False  # it cannot use a scene that has no date


_NDVI = INDICES["ndvi"]
METHODS = {  # saved Processing models store a position: add at the end
    "median": Method("Median of each band"),
    "medoid": Method("Medoid: the date nearest to the median", lambda dates: -dates.from_median()),
    "latest": Method("Latest clear date", lambda dates: dates.order, dated=True),
    "greenest": Method(
        "Greenest: the date of the highest NDVI",
        lambda dates: _NDVI.formula(*map(dates.reflectance, _NDVI.bands)),
        _NDVI.bands,
    ),
}
