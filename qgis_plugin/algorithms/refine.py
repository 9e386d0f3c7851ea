"""`cloudmask:refine`."""

from ..core import tr
from ..styles import style_mask
from .base import Algorithm, Values
from .form import Form


class Refine(Algorithm):
    """A model and a few drawn samples to a corrected model."""

    command, family = "refine", "training"
    keywords = "correct,fix,polygons,fine-tune,samples"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Refine a model with drawn samples")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Draw a few small polygons where a mask is wrong, and give each its true class. One "
            "class is enough. The new model corrects pixels that look like those, and leaves the "
            "rest as they were.\nGive the model to Mask clouds for other scenes. If the "
            "correction goes too far, draw there too. The button Correct Mask does all this for a "
            "mask that is loaded."
        )

    def finish(self, result: Values, form: Form) -> Values:
        """Style the mask, if one was asked for."""
        if result["mask"]:
            style_mask(form.context, form.outputs["MASK"], result["classes"])
        return {}
