"""Everything that decides a feature plane's values, and the making of the planes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features import context, glcm, windows
from cloudmask_core.features.network import ALIGNMENTS, Network
from cloudmask_core.options import CORRECTIONS, FEATURE_GROUPS
from cloudmask_core.sensors.missions import INPUTS

PATCH = 5  # the side of the ResNet's patch
DEEP_NAMES = tuple(f"{number:03}" for number in range(288))
GREY_RANGE = (0.0, 0.64)
PATCHES = "patches"  # a group for training only: each band at every place of the ResNet's patch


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
    correction: str = CORRECTIONS[0]
    network: Network | None = None  # that of group N
    resnet: Network | None = None  # that of group Deep, once it is trained
    # Of the scene at hand, for group N; these are not stored.
    level: str | None = field(default=None, kw_only=True)
    absent: tuple[str, ...] = field(default=(), kw_only=True)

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

    def uses(self, group: str) -> bool:
        """Whether a group is among the recipe's."""
        return group in self.groups.split("+")

    def with_groups(self, groups: str) -> Recipe:
        """Return the recipe of other groups, without weights that they do not need."""
        recipe = replace(self, groups=groups)
        network = self.network if recipe.uses("N") else None
        return replace(recipe, network=network, resnet=self.resnet if recipe.uses("Deep") else None)

    def serves(self, other: Recipe) -> bool:
        """Whether planes of the same name are computed in the way that `other` computes them."""
        return (
            (self.grey_range, self.correction) == (other.grey_range, other.correction)
            and (not other.network or self.network_bands == other.network_bands)
            and (not other.resnet or self.bands == other.bands)
            and all(self._digests[name] == d for name, d in other._digests.items() if d)
        )

    @property
    def network_bands(self) -> tuple[str, ...]:
        """The bands that group N looks at."""
        return tuple(band for band in self.bands if self.network and band in self.network.bands)

    @property
    def _weights(self) -> dict[str, Network | None]:
        return {"network": self.network, "resnet": self.resnet}

    @property
    def _digests(self) -> dict[str, str | None]:
        return {name: layers.digest if layers else None for name, layers in self._weights.items()}

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings and the arrays that model files and stacks hold."""
        settings: dict[str, Any] = {
            "bands": list(self.bands),
            "optional_bands": list(self.optional),
            "features": self.groups,
            "pixel_size": self.pixel_size,
            "grey_range": list(self.grey_range),
            "correction": self.correction,
        }
        graphs = {}
        for name, network in self._weights.items():
            settings[name] = None
            if network:
                settings[name], graphs[f"{name}.onnx"] = network.stored()
        return settings, graphs

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Recipe:
        """Read the stored form, which is not trusted."""
        low, high = map(float, settings["grey_range"])
        groups, bands = settings["features"].split("+"), tuple(settings["bands"])
        recipe = cls(
            bands,
            settings["features"],
            float(settings["pixel_size"]),
            tuple(settings["optional_bands"]),
            (low, high),
            settings["correction"],
            *(
                Network.restore(settings[name], arrays[f"{name}.onnx"]) if group in groups else None
                for name, group in (("network", "N"), ("resnet", "Deep"))
            ),
        )
        if not (
            recipe.required
            and recipe.bands == in_band_order(recipe.bands)
            and recipe.groups == _spelled(groups)
            and recipe.groups
            and 0 < recipe.pixel_size < 1e6
            and -10 < low < high < 10
            and recipe.correction in CORRECTIONS
            and (not recipe.resnet or recipe.resnet.bands == recipe.bands)
            and recipe.steps
        ):
            raise ValueError("the recipe is not valid")
        return recipe


def in_band_order(bands: Sequence[str]) -> tuple[str, ...]:
    """Sort band names by wavelength."""
    return tuple(band for band in INPUTS if band in bands)


def parse_groups(text: str) -> str:
    """Return the standard spelling of a combination such as `g, s`."""
    letters = [word.capitalize() for word in re.findall(r"[^\s,+]+", text)]
    if not letters or set(letters) - set(FEATURE_GROUPS):
        raise CloudmaskError(
            f"{spell('features')} takes some of {', '.join(FEATURE_GROUPS)} joined by +, "
            f"not '{text}'."
        )
    return _spelled(letters)


def _spelled(letters: Sequence[str]) -> str:
    return "+".join(group for group in FEATURE_GROUPS if group in letters)


class PlaneMaker:
    """Makes the named planes of a recipe, running only the steps that they need."""

    def __init__(self, recipe: Recipe, names: Sequence[str]) -> None:
        self._names = tuple(names)
        self._positions = {name: position for position, name in enumerate(names)}
        self._steps = [s for s in recipe.steps if not self._positions.keys().isdisjoint(s.names)]
        self.bands = in_band_order([*recipe.required, *(b for s in self._steps for b in s.bands)])
        # Blocks and halos are multiples of this, so that coarse cells fall in the same places.
        self._alignment = max(
            n.alignment if n else ALIGNMENTS[0] for n in (recipe.network, recipe.resnet)
        )
        self.halo = self.aligned(max(step.halo for step in self._steps))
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
                if isinstance(made, np.ndarray) and made.ndim == 3 and step.names == self._names:
                    planes = np.ascontiguousarray(made[:, *block])  # which spares a copy
                    continue
                for name, plane in zip(step.names, made if step.names[1:] else [made], strict=True):
                    if name in self._positions:
                        planes[self._positions[name]] = plane[block]
        if not valid.all():
            np.copyto(planes, np.nan, where=~valid)
        return planes, valid

    def aligned(self, pixels: int) -> int:
        """Round a block's side up to what the features need."""
        return -(-pixels // self._alignment) * self._alignment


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


def _running(prefix: str, network: Network, bands: Sequence[str], level: str | None = None) -> Step:
    def make(*planes: Plane) -> Planes:
        return network(dict(zip(bands, planes, strict=True)), level)

    return Step(tuple(f"{prefix}_{n}" for n in network.outputs), tuple(bands), network.halo, make)


def _network(recipe: Recipe) -> Iterator[Step]:
    network = recipe.network
    needed = [b for b in network.bands if b not in network.optional] if network else ()
    if not (network and set(needed) <= set(recipe.required)):
        raise CloudmaskError(f"Feature group N needs the bands {', '.join(needed)}.")
    bands = [band for band in recipe.network_bands if band not in recipe.absent]
    yield _running("network", network, bands, recipe.level)


def _deep(recipe: Recipe) -> Iterator[Step]:
    untrained = Step(tuple(f"deep_{name}" for name in DEEP_NAMES), recipe.bands, 0, _as_is)
    yield _running("deep", recipe.resnet, recipe.bands) if recipe.resnet else untrained


def _patches(recipe: Recipe) -> Iterator[Step]:
    def make(band: Plane) -> list[Plane]:
        around = sliding_window_view(band, (PATCH, PATCH))
        return [around[..., y, x] for y, x in np.ndindex(PATCH, PATCH)]

    for band in recipe.bands:
        names = tuple(f"{band}_{y}_{x}" for y, x in np.ndindex(PATCH, PATCH))
        yield Step(names, (band,), PATCH // 2, make)


_GROUPS: dict[str, Callable[[Recipe], Iterator[Step]]] = {
    "S": _spectral,
    "B": _bilateral,
    "G": _textures,
    "M": _morphology,
    "C": _context,
    "N": _network,
    "Deep": _deep,
    PATCHES: _patches,
}
