"""`cloudmask:apply`."""

from ..core import tr
from . import fields, shared
from .base import Algorithm
from .fields import Field


class Apply(Algorithm):
    """A scene and a mask to the scene without its contaminated pixels."""

    command = "apply"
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
            shared.scene(),
            fields.raster("MASK", tr("Mask"), shared.mask_tip()),
            *shared.legend("LEGEND", tr("Legend")),
            *shared.grouping(),
            *fields.advanced(fields.text("USE_BANDS", *keep), shared.offset()),
            *shared.reading(),
            fields.output("OUTPUT", tr("Masked scene")),
        ]

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "MASKED_PERCENT": tr("Per cent masked"),
            "UNCOVERED_PERCENT": tr("Per cent that the mask has no class for"),
        }
