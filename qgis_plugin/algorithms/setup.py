"""`cloudmask:setup`."""

from __future__ import annotations

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProcessingOutputString

from ..core import tr
from ..runtime import installer, interpreter
from . import fields
from .base import Algorithm, Values
from .fields import Field


class Setup(Algorithm):
    """Builds the private environment."""

    command, family = "setup", "setup"
    keywords = "install,environment,dependencies,engine,doctor,torch"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Set up Cloudmask")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Run this once. It downloads a few hundred MB of packages into your QGIS profile, "
            "prepares them for this computer and tests them, in a few minutes.\n"
            "QGIS's own Python is not changed. If it fails or you cancel it, everything stays as "
            "it was. Run it again to add deep learning, or after an upgrade."
        )

    def declared(self) -> Values:
        """Return no options of the core's."""
        return {}

    def fields(self) -> list[Field]:
        """Return the form."""
        deep = (
            tr("Deep learning, for the papers' ResNet and TDLBP"),
            tr("Adds PyTorch, a large download. Masking does not need it."),
        )
        gpu = tr("With an NVIDIA GPU"), tr("Takes PyTorch's CUDA build: several gigabytes.")
        return [fields.tick("DEEP", *deep), *fields.advanced(fields.tick("GPU", *gpu))]

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the interpreter's path to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputString("PYTHON", tr("The private Python")))

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        """Install."""
        deep, gpu = (self.parameterAsBoolean(parameters, key, context) for key in ("DEEP", "GPU"))
        result = installer.install(deep or gpu, gpu, feedback)
        feedback.pushInfo(tr("Cloudmask is ready."))
        if chosen := interpreter.chosen_python():
            feedback.pushWarning(tr("Your own choice of Python, {}, still applies.").format(chosen))
        return {"PYTHON": result["python"]}
