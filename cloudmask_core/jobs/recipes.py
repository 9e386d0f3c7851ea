"""A recipe from a user's options."""

from collections.abc import Sequence

from cloudmask_core.classify.starter import starter_network
from cloudmask_core.errors import check_range
from cloudmask_core.features.recipe import Recipe, in_band_order, parse_groups
from cloudmask_core.scene.bands import parse_bands


def check_resolution(resolution: float | None) -> None:
    """Refuse a pixel size that no satellite scene could be worked at."""
    check_range("--resolution", resolution, 1, 10_000)


def chosen_bands(use_bands: str | Sequence[str]) -> tuple[str, ...]:
    """Return the standard names, in order of wavelength."""
    return in_band_order(parse_bands(use_bands, "--use-bands"))


def make_recipe(features: str, use_bands: str | Sequence[str], pixel_size: float) -> Recipe:
    """Check the options and join them."""
    groups = parse_groups(features)
    network = starter_network() if "N" in groups else None
    return Recipe(chosen_bands(use_bands), groups, float(pixel_size), network=network)
