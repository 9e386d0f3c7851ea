"""`cloudmask:features`."""

from ..core import choices, tr
from . import fields, shared
from .base import Algorithm
from .fields import Field


class Features(Algorithm):
    """A scene to a feature stack."""

    command = "features"
    keywords = "texture,glcm,haralick,stack,morphology,bilateral"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Build a feature stack")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Writes one named band for each feature: the bands (S), their bilateral filter (B), "
            "18 GLCM textures (G), opening and closing (M), and indices and wide context (C).\n"
            "Training and masking take the stack in place of the scene. They do not need one: "
            "they compute features as they go."
        )

    def fields(self) -> list[Field]:
        """Return the form."""
        return [
            shared.scene(),
            shared.offset(),
            shared.feature_groups(choices.STACK_FEATURES),
            shared.use_bands(",".join(choices.DEFAULT_BANDS)),
            shared.resolution(tr("If not set, the scene's own.")),
            *shared.reading(),
            fields.output("OUTPUT", tr("Feature stack")),
        ]
