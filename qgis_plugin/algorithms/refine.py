"""`cloudmask:refine`."""

from ..core import tr
from .base import Algorithm


class Refine(Algorithm):
    """A model and a few drawn samples to a corrected model."""

    command, family = "refine", "training"
    keywords = "correct,fix,polygons,fine-tune,samples"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Refine a model with drawn samples")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Draw a few small polygons where a mask is wrong, and give each its true class. One "
            "class is enough. The new model corrects pixels that look like those, and leaves the "
            "rest as they were.\nThen run Mask clouds with it. That algorithm's uncertainty output "
            "shows where drawing helps most. If the correction goes too far, draw there too."
        )
