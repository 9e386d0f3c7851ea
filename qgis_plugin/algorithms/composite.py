"""`cloudmask:composite`."""

from __future__ import annotations

import os

from qgis.core import QgsProcessingOutputMultipleLayers

from ..core import tr
from ..styles import load_in_place_of, style_true_colour
from .base import Values
from .form import Form
from .many import OnManyScenes


class Composite(OnManyScenes):
    """Many scenes to one image without cloud."""

    command, family = "composite", "seasons"
    keywords = "mosaic,median,medoid,cloud-free,monthly,greenest,best pixel"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Cloud-free composite")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Masks each scene, and joins the clear pixels into one image, or one for each month. "
            "The scenes may be of several tiles.\nThe band clear_dates counts the dates behind "
            "each pixel. One that was never clear is nodata."
        )

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the files to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputMultipleLayers("COMPOSITES", tr("Composites")))

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "NEVER_CLEAR_PERCENT": tr("Per cent never clear"),
            "FAILED": tr("Scenes that failed"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Show each file as the eye would see it."""
        files, named = [each["output"] for each in result["composites"]], form.outputs["OUTPUT"]
        if os.path.basename(files[0]) != os.path.basename(named):
            load_in_place_of(form.context, named, files)
            form.outputs["OUTPUT"] = files[0]
        for path in {named, *files}:
            style_true_colour(form.context, path)
        return {"COMPOSITES": files, **super().finish(result, form)}
