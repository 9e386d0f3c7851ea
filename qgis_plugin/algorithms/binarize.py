"""`cloudmask:binarize`."""

from ..core import tr
from ..styles import style_classes
from .base import Algorithm, Values
from .form import Form


class Binarize(Algorithm):
    """Any mask to clear and contaminated."""

    command, family = "binarize", "masking"
    keywords = "binary,reclassify,buffer,scl,sen2cor,fmask,maja"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Binarize a mask")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Turns the mask of Cloudmask, Sen2Cor, Fmask, MAJA or another program into 0 for "
            "clear, 1 for contaminated and 255 for nodata.\n"
            "Choose the legend of any raster that Cloudmask did not write."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "CONTAMINATED_PERCENT": tr("Per cent contaminated"),
            "NODATA_PERCENT": tr("Per cent nodata"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Return the percentages."""
        style_classes(form.context, form.outputs["OUTPUT"], result["classes"])
        return super().finish(result, form)
