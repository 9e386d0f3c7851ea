"""`cloudmask:skytrain`."""

from ..core import tr
from .base import Algorithm, Values, accuracies
from .form import Form


class SkyTrain(Algorithm):
    """Labelled photos to a model."""

    command, family = "sky_train", "sky"
    keywords = "sky,photo,camera,cloud type,tdlbp,wml,dinov2"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Train on sky photos")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Learns cloud types from many labelled photos of an old camera and a few of a new "
            "one; about ten a class go a long way. The model is for the new camera, or for the "
            "old one if that is the only one given.\n"
            "The first run downloads the method's pretrained network."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return accuracies()

    def finish(self, result: Values, form: Form) -> Values:
        """Return the validation's scores."""
        return super().finish(result["validation"] or {}, form)
