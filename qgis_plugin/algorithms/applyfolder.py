"""`cloudmask:applyfolder`."""

from __future__ import annotations

from qgis.core import QgsProcessingOutputMultipleLayers

from ..core import tr
from .base import Values
from .form import Form
from .many import OnManyScenes


class ApplyFolder(OnManyScenes):
    """Many scenes to a folder of copies without their contaminated pixels."""

    command, family = "apply_folder", "masking"
    keywords = "remove,nodata,cloud-free,batch,many,folder"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Apply masks to many scenes")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Copies each scene into a folder, with its cloud and shadow as nodata.\nA scene that "
            "fails is named in the log, and the rest go on. Run it again with the same folder to "
            "resume."
        )

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the files to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputMultipleLayers("SCENES", tr("Masked scenes")))

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"MASKED": tr("Scenes with a copy"), "FAILED": tr("Scenes that failed")}

    def finish(self, result: Values, form: Form) -> Values:
        """Return the files and the counts."""
        copies = [scene["output"] for scene in result["scenes"] if scene["output"]]
        return {"SCENES": copies, **super().finish(result, form)}
