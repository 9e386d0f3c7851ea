"""`cloudmask:rank`."""

from ..core import choices, tr
from . import fields, shared
from .base import Algorithm, Values
from .fields import Field
from .form import Form


class Rank(Algorithm):
    """Scenes and labels to a ranking of feature sets and classifiers."""

    command, family = "rank", "training"
    keywords = "rank,select,benchmark,xgboost,random forest,svm,features"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Rank features and classifiers")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Tries every feature set with every classifier on the same labels, and reports "
            "accuracy, kappa, time and model size on pixels that were held out. It can save the "
            "winner.\nThe full contest has 48 entries, and takes several minutes."
        )

    def fields(self) -> list[Field]:
        """Return the form."""
        sets = (
            tr("Feature sets"),
            tr("Such as S; S+M; S+N. If not set, all 15 of S, B, G and M, and Deep."),
        )
        kinds = tr("Classifiers"), tr("The ResNet runs only with its own features.")
        return [
            *shared.study(choices.RANKING_SAMPLES),
            fields.text("FEATURES", *sets),
            fields.choices("CLASSIFIER", *kinds, choices.CLASSIFIERS, [0, 1, 2]),
            shared.report(),
            shared.table(tr("Ranking")),
            fields.output("BEST_MODEL", tr("Best model"), shared.model_filter(), optional=True),
        ]

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "ACCURACY": tr("The winner's accuracy"),
            "BALANCED_ACCURACY": tr("The winner's balanced accuracy"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Return the winner's scores."""
        return super().finish(result["entries"][0]["scores"], form)
