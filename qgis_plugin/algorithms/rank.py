"""`cloudmask:rank`."""

from ..core import tr
from .base import Algorithm, Values
from .form import Form


class Rank(Algorithm):
    """Scenes and labels to a ranking of feature sets and classifiers."""

    command, family = "rank", "training"
    keywords = "rank,select,benchmark,xgboost,random forest,svm,features"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Rank features and classifiers")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Tries every feature set with every classifier on the same labels, and reports "
            "accuracy, kappa, time and model size on pixels that were held out. It can save the "
            "winner.\nThe full contest has 52 entries, and takes several minutes."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "ACCURACY": tr("The winner's accuracy"),
            "BALANCED_ACCURACY": tr("The winner's balanced accuracy"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Return the winner's scores."""
        return super().finish(result["entries"][0]["scores"], form)
