"""`cloudmask:skyevaluate`."""

from ..core import tr
from .base import Algorithm, Values, accuracies
from .form import Form


class SkyEvaluate(Algorithm):
    """Two cameras' photos to a report."""

    command, family = "sky_evaluate", "sky"
    keywords = "sky,photo,camera,cloud type,tdlbp,wml,dinov2"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Evaluate across cameras")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Trains on all the photos of one camera and half of the other's, tests on the rest, "
            "and repeats that in both directions, on the classes that both have.\n"
            "The report's curve shows how many photos of the new camera are worth labelling. "
            "The numeric outputs are from the old camera to the new."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return accuracies()

    def finish(self, result: Values, form: Form) -> Values:
        """Return the first direction's scores."""
        return super().finish(result["directions"][0]["half"], form)
