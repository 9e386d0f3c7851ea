"""`cloudmask:apply`."""

from ..core import tr
from ..styles import style_true_colour
from .base import Algorithm, Values
from .form import Form


class Apply(Algorithm):
    """A scene and a mask to the scene without its contaminated pixels."""

    command, family = "apply", "masking"
    keywords = "remove,nodata,cloud-free,scl,sen2cor"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Apply a mask to a scene")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Copies a scene with its contaminated pixels as nodata. With no mask, it makes one "
            "first. Band names, values, data "
            "type, scale and offset are kept. Pixels that the mask has no class for become nodata "
            "too.\nA product's bands are joined on the grid of the finest."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "MASKED_PERCENT": tr("Per cent masked"),
            "UNCOVERED_PERCENT": tr("Per cent that the mask has no class for"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Show the output as the eye would see it."""
        style_true_colour(form.context, form.outputs["OUTPUT"])
        return super().finish(result, form)
