"""`cloudmask:apply`."""

from ..core import tr
from ..styles import style_true_colour
from . import fields, shared
from .base import Algorithm, Values
from .fields import Field
from .form import Form


class Apply(Algorithm):
    """A scene and a mask to the scene without its contaminated pixels."""

    command, family = "apply", "masking"
    keywords = "remove,nodata,cloud-free,scl,sen2cor"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Apply a mask to a scene")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Copies a scene with its contaminated pixels as nodata. Band names, values, data "
            "type, scale and offset are kept. Pixels that the mask has no class for become nodata "
            "too.\nA product's bands are joined on the grid of the finest."
        )

    def fields(self) -> list[Field]:
        """Return the form."""
        keep = tr("Bands to keep"), tr("For a product, such as B02,B03,B04,B08. If not set, all.")
        return [
            *shared.scene(),
            fields.raster("MASK", tr("Mask"), shared.mask_tip()),
            *shared.legend("LEGEND", tr("Legend")),
            *shared.grouping(),
            shared.offset(),
            *fields.advanced(fields.text("USE_BANDS", *keep)),
            *shared.reading(),
            fields.output("OUTPUT", tr("Masked scene")),
        ]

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
