"""`cloudmask:train`."""

from ..core import tr
from .base import Algorithm, Values, accuracies
from .form import Form


class Train(Algorithm):
    """Scenes and labels to a model."""

    command, family = "train", "training"
    keywords = "train,classifier,xgboost,random forest,svm,resnet,supervised,model"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Train a model")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Trains a classifier on a scene and polygons or points drawn over it, or on many "
            "scenes and their label layers, paired in the order listed. Classes and scenes get "
            "equal weight.\n"
            "The report gives the accuracy on scenes, shapes or blocks that were held out. "
            "To fix a few mistakes of the bundled model, refine it instead."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return accuracies()

    def finish(self, result: Values, form: Form) -> Values:
        """Return the validation's scores."""
        return super().finish(result["validation"] or {}, form)
