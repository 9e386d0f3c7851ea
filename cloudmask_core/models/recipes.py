"""A recipe from a user's options."""

from collections.abc import Sequence
from dataclasses import replace

from cloudmask_core.features.recipe import Recipe, in_band_order, parse_groups
from cloudmask_core.models.starter import starter_network
from cloudmask_core.options import RecipeOptions
from cloudmask_core.sensors.bands import parse_bands
from cloudmask_core.sensors.missions import DEFAULT_BANDS

PAPER = Recipe(DEFAULT_BANDS, "S+B+G+M", 60.0, correction="dos1")


def chosen_bands(use_bands: str | Sequence[str]) -> tuple[str, ...]:
    """Return the standard names, in order of wavelength."""
    return in_band_order(parse_bands(use_bands, "use_bands"))


def chosen_recipe(options: RecipeOptions, features: str | None, usual: Recipe) -> Recipe:
    """Return the recipe, with the settings of `usual` for those that nothing else decides."""
    usual = PAPER if options.preset == "paper" else usual
    recipe = replace(
        usual,
        bands=chosen_bands(options.use_bands) if options.use_bands else usual.bands,
        pixel_size=float(options.resolution or usual.pixel_size),
        correction=options.correction or usual.correction,
    )
    return with_groups(recipe, features or usual.groups)


def with_groups(recipe: Recipe, groups: str) -> Recipe:
    """Return the recipe of other groups. N gets the bundled network, unless it has one."""
    recipe = recipe.with_groups(parse_groups(groups))
    needs_network = recipe.uses("N") and not recipe.network
    return replace(recipe, network=starter_network()) if needs_network else recipe
