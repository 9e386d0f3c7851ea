"""`cloudmask:features`."""

from ..core import tr
from ..styles import style_true_colour
from .base import Algorithm, Values
from .form import Form


class Features(Algorithm):
    """A scene to a feature stack."""

    command, family = "features", "training"
    keywords = "texture,glcm,haralick,stack,morphology,bilateral"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Build a feature stack")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Writes one named band for each feature: the bands (S), their bilateral filter (B), "
            "18 GLCM textures (G), opening and closing (M), indices and wide context (C), the "
            "bundled network's class scores (N), and 288 activations of a ResNet (Deep).\n"
            "Training and masking take the stack in place of the scene. They do not need one: "
            "they compute features as they go."
        )

    def finish(self, result: Values, form: Form) -> Values:
        """Show the output as the eye would see it."""
        style_true_colour(form.context, form.outputs["OUTPUT"])
        return super().finish(result, form)
