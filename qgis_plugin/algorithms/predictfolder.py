"""`cloudmask:predictfolder`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
)

from ..core import summaries, tr
from ..styles import load_summary
from .base import Values
from .form import Form
from .many import OnManyScenes


class PredictFolder(OnManyScenes):
    """Many scenes to a folder of masks."""

    command, family = "predict_folder", "masking"
    keywords = "batch,archive,many,folder,resume,dask,cluster"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Mask clouds in many scenes")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Writes a mask for each scene into a folder, with summary.csv, a table of each "
            "scene's class percentages.\nA scene that fails is noted there, and the rest go on. "
            "Run it again with the same folder to resume: finished masks are kept."
        )

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the files to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Summary table")))
        self.addOutput(QgsProcessingOutputMultipleLayers("MASKS", tr("Masks")))

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"MASKED": tr("Scenes with a mask"), "FAILED": tr("Scenes that failed")}

    def finish(self, result: Values, form: Form) -> Values:
        """Return the files and the counts."""
        load_summary(form.context, result["summary"], summaries.failures(result))
        masks = [scene["mask"] for scene in result["scenes"] if scene["mask"]]
        return {"SUMMARY": result["summary"], "MASKS": masks, **super().finish(result, form)}
