"""Everything that decides a feature plane's values, and the making of the planes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.choices import BANDS, FEATURE_GROUPS
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features import context, glcm, network, windows
from cloudmask_core.features.network import Network

ALIGNMENT = 16  # blocks and halos are multiples of this, so coarse cells fall in the same places
GREY_RANGE = (0.0, 0.64)


class Step(NamedTuple):
    """Planes that are made together from `bands`, which `make` is given with `halo` around them."""

    names: tuple[str, ...]
    bands: tuple[str, ...]
    halo: int
    make: Callable[..., Any]


@dataclass(frozen=True)
class Recipe:
    """Bands, feature groups and pixel size. A scene may lack the bands that are `optional`."""

    bands: tuple[str, ...]
    groups: str
    pixel_size: float
    optional: tuple[str, ...] = ()
    grey_range: tuple[float, float] = GREY_RANGE
    network: Network | None = None  # the weights of group N

    @property
    def required(self) -> tuple[str, ...]:
        """The bands that a scene must have."""
        return tuple(band for band in self.bands if band not in self.optional)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The steps of every group, in the order of the planes."""
        return tuple(step for group in self.groups.split("+") for step in _GROUPS[group](self))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each plane."""
        return tuple(name for step in self.steps for name in step.names)

    def same_settings(self, other: "Recipe") -> bool:
        """Whether planes of the same name are computed in the same way."""
        networks = {(r.network.digest, r.network_bands) for r in (self, other) if r.network}
        return self.grey_range == other.grey_range and len(networks) < 2

    @property
    def network_bands(self) -> tuple[str, ...]:
        """The bands that group N looks at."""
        return tuple(band for band in network.BANDS if band in self.bands)

    def to_json(self) -> dict[str, Any]:
        """Return the form that model files and stacks store."""
        return {
            "bands": list(self.bands),
            "optional_bands": list(self.optional),
            "features": self.groups,
            "pixel_size": self.pixel_size,
            "grey_range": list(self.grey_range),
            "correction": "none",
            "network": self.network and self.network.digest,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], weights: Callable[[], Network]) -> "Recipe":
        """Read the stored form, which is not trusted. `weights` is called if group N is used."""
        low, high = map(float, stored["grey_range"])
        recipe = cls(
            tuple(stored["bands"]),
            stored["features"],
            float(stored["pixel_size"]),
            tuple(stored["optional_bands"]),
            (low, high),
            weights() if "N" in stored["features"] else None,
        )
        if not (
            recipe.required
            and recipe.bands == in_band_order(recipe.bands)
            and recipe.groups == _spelled(recipe.groups.split("+"))
            and recipe.groups
            and 0 < recipe.pixel_size < 1e6
            and -10 < low < high < 10
            and stored["correction"] == "none"
            and stored["network"] == (recipe.network and recipe.network.digest)
            and recipe.steps
        ):
            raise ValueError("the recipe is not valid")
        return recipe


def in_band_order(bands: Sequence[str]) -> tuple[str, ...]:
    """Sort band names by wavelength."""
    return tuple(band for band in BANDS if band in bands)


def parse_groups(text: str) -> str:
    """Return the standard spelling of a combination such as `g, s`."""
    letters = re.findall(r"[^\s,+]+", text.upper())
    if not letters or set(letters) - set(FEATURE_GROUPS):
        raise CloudmaskError(
            f"--features takes letters of {', '.join(FEATURE_GROUPS)} joined by +, not '{text}'."
        )
    return _spelled(letters)


def _spelled(letters: Sequence[str]) -> str:
    return "+".join(group for group in FEATURE_GROUPS if group in letters)


class PlaneMaker:
    """Makes the named planes of a recipe, running only the steps that they need."""

    def __init__(self, recipe: Recipe, names: Sequence[str]) -> None:
        self._positions = {name: position for position, name in enumerate(names)}
        self._steps = [s for s in recipe.steps if not self._positions.keys().isdisjoint(s.names)]
        self.bands = in_band_order([*recipe.required, *(b for s in self._steps for b in s.bands)])
        self.halo = aligned(max(step.halo for step in self._steps))
        self._witness = self.bands.index(recipe.required[0])

    def __call__(self, reflectance: Planes, shape: tuple[int, int]) -> tuple[Planes, Array]:
        """Return a block's planes and validity.

        `reflectance` holds `self.bands`: the block's `shape`, aligned, with `self.halo` around it.
        """
        block = np.s_[: shape[0], : shape[1]]
        valid = ~np.isnan(windows.trim(reflectance[self._witness], self.halo)[block])
        planes = np.empty((len(self._positions), *valid.shape), np.float32)
        if valid.any():
            bands = dict(zip(self.bands, reflectance, strict=True))
            for step in self._steps:
                made = step.make(
                    *(windows.trim(bands[b], self.halo - step.halo) for b in step.bands)
                )
                for name, plane in zip(step.names, [made] if made.ndim == 2 else made, strict=True):
                    if name in self._positions:
                        planes[self._positions[name]] = plane[block]
        if not valid.all():
            np.copyto(planes, np.nan, where=~valid)
        return planes, valid


def aligned(pixels: int) -> int:
    """Round up to a multiple of `ALIGNMENT`."""
    return -(-pixels // ALIGNMENT) * ALIGNMENT


def _as_is(band: Plane) -> Plane:
    return band


def _spectral(recipe: Recipe) -> Iterator[Step]:
    return (Step((band,), (band,), 0, _as_is) for band in recipe.bands)


def _bilateral(recipe: Recipe) -> Iterator[Step]:
    def make(band: Plane) -> Plane:
        return windows.bilateral(np.ascontiguousarray(band))

    return (Step((f"{band}_bilateral",), (band,), windows.RADIUS, make) for band in recipe.bands)


def _textures(recipe: Recipe) -> Iterator[Step]:
    def make(band: Plane) -> Planes:
        return glcm.haralick(glcm.grey_levels(band, *recipe.grey_range))

    for band in recipe.bands:
        yield Step(tuple(f"{band}_glcm_{name}" for name in glcm.NAMES), (band,), glcm.HALO, make)


def _morphology(recipe: Recipe) -> Iterator[Step]:
    for band in recipe.bands:
        for make in windows.opening, windows.closing:
            yield Step((f"{band}_{make.__name__}",), (band,), 2 * windows.RADIUS, make)


def _context(recipe: Recipe) -> Iterator[Step]:
    def around(source: Step, statistic: str, scale: context.Scale, *bands: Plane) -> Plane:
        return context.surroundings(source.make(*bands), statistic, scale)

    indices = [
        Step((name,), bands, 0, make)
        for name, (bands, make) in context.INDICES.items()
        if set(bands) <= set(recipe.bands)
    ]
    yield from indices
    sources = [*_spectral(recipe), *indices]
    subjects = [source for source in sources if source.names[0] in context.SUBJECTS]
    for source in subjects or sources[:1]:
        for scale in context.SCALES:
            for statistic in context.STATISTICS:
                name = f"{source.names[0]}_{statistic}_{scale.pixels}"
                make = partial(around, source, statistic, scale)
                yield Step((name,), source.bands, scale.halo, make)


def _network(recipe: Recipe) -> Iterator[Step]:
    weights, bands = recipe.network, recipe.network_bands
    if weights is None or not set(network.REQUIRED) <= set(recipe.required):
        raise CloudmaskError(f"Feature group N needs the bands {', '.join(network.REQUIRED)}.")
    names = tuple(f"network_{name}" for name in network.OUTPUTS)
    yield Step(
        names, bands, network.HALO, lambda *planes: weights(dict(zip(bands, planes, strict=True)))
    )


_GROUPS: dict[str, Callable[[Recipe], Iterator[Step]]] = {
    "S": _spectral,
    "B": _bilateral,
    "G": _textures,
    "M": _morphology,
    "C": _context,
    "N": _network,
}
