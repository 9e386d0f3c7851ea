"""`cloudmask:train`."""

from ..core import choices, tr
from . import fields, shared
from .base import Algorithm, Values
from .fields import Field, Form


class Train(Algorithm):
    """Scenes and labels to a model."""

    command = "train"
    keywords = "train,classifier,xgboost,supervised,model"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Train a model")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Trains a classifier on scenes and their label rasters, paired in the order listed. "
            "Classes and scenes get equal weight.\n"
            "The log reports accuracy on scenes, or on parts of them, that were held out."
        )

    def fields(self) -> list[Field]:
        """Return the form."""
        samples = tr("Pixels to train on"), tr("At most this many are drawn from the labels.")
        rounds = tr("Boosting rounds"), tr("More rounds fit more closely, and mask more slowly.")
        folds = tr("Validation folds"), tr("0 skips the validation.")
        seed = tr("Random seed"), tr("The same seed and inputs give the same model.")
        return [
            fields.layers("INPUT", tr("Scenes or feature stacks"), shared.scene_tip(), "--scene"),
            fields.layers(
                "LABELS", tr("Label rasters"), tr("One for each scene, in the same order.")
            ),
            *shared.legend("LEGEND", tr("Legend of the labels")),
            shared.offset(),
            *fields.advanced(
                shared.feature_groups(
                    None, tr("If not set, the stack's, or {}.").format(choices.TRAINING_FEATURES)
                ),
                shared.use_bands(None),
                shared.resolution(
                    tr("If not set, the stack's, or {:g} m.").format(choices.TRAINING_RESOLUTION)
                ),
                fields.choice("CLASSIFIER", tr("Classifier"), "", choices.CLASSIFIERS),
                fields.number("SAMPLES", *samples, choices.TRAINING_SAMPLES, (100, 5e6), True),
                fields.number("ROUNDS", *rounds, choices.TRAINING_ROUNDS, (1, 5000), True),
                fields.number("FOLDS", *folds, choices.TRAINING_FOLDS, (0, 50), True),
                fields.number("SEED", *seed, 0, (0, 2**31 - 1), True),
            ),
            *shared.reading(),
            fields.output("OUTPUT", tr("Model"), shared.model_filter()),
        ]

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"ACCURACY": tr("Accuracy"), "BALANCED_ACCURACY": tr("Balanced accuracy")}

    def finish(self, result: Values, form: Form) -> Values:
        """Return the validation's scores."""
        return {key: (result["validation"] or {}).get(key.lower()) for key in self.numbers()}
