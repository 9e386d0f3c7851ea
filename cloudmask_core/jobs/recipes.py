"""A recipe from a user's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cloudmask_core import choices
from cloudmask_core.classify.starter import starter_network
from cloudmask_core.errors import check_choice, check_range
from cloudmask_core.features.recipe import Recipe, in_band_order, parse_groups
from cloudmask_core.scene.bands import parse_bands

PAPER = Recipe(choices.DEFAULT_BANDS, "S+B+G+M", 60.0, correction="dos1")


def check_resolution(resolution: float | None) -> None:
    """Refuse a pixel size that no satellite scene could be worked at."""
    check_range("--resolution", resolution, 1, 10_000)


def chosen_bands(use_bands: str | Sequence[str]) -> tuple[str, ...]:
    """Return the standard names, in order of wavelength."""
    return in_band_order(parse_bands(use_bands, "--use-bands"))


@dataclass(frozen=True)
class RecipeOptions:
    """What a user chose; None leaves a setting to the preset, or else to the job."""

    features: str | None = None
    use_bands: str | Sequence[str] | None = None
    resolution: float | None = None
    correction: str | None = None
    preset: str = choices.PRESETS[0]

    def __post_init__(self) -> None:
        check_resolution(self.resolution)
        check_choice("--correction", self.correction, choices.CORRECTIONS)
        check_choice("--preset", self.preset, choices.PRESETS)

    def over(self, usual: Recipe) -> Recipe:
        """Return the recipe, with the settings of `usual` for those that nothing else decides."""
        usual = PAPER if self.preset == "paper" else usual
        recipe = replace(
            usual,
            bands=chosen_bands(self.use_bands) if self.use_bands else usual.bands,
            pixel_size=float(self.resolution or usual.pixel_size),
            correction=self.correction or usual.correction,
        )
        return with_groups(recipe, self.features or usual.groups)


def with_groups(recipe: Recipe, groups: str) -> Recipe:
    """Return the recipe of other groups. N gets the bundled network, unless it has one."""
    recipe = recipe.with_groups(parse_groups(groups))
    needs_network = recipe.uses("N") and not recipe.network
    return replace(recipe, network=starter_network()) if needs_network else recipe
