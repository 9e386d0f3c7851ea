"""`cloudmask:predictfolder`."""

from qgis.core import (
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
)

from ..core import tr
from . import fields
from .base import Algorithm, Values
from .fields import Field
from .form import Form
from .from_options import Option, fields_of


class PredictFolder(Algorithm):
    """Many scenes to a folder of masks."""

    command, family = "predict_folder", "masking"
    keywords = "batch,archive,many,folder,resume,dask,cluster"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Mask clouds in many scenes")

    def shortHelpString(self) -> str:
        """Return the help beside the form."""
        return tr(
            "Writes a mask for each scene into a folder, with summary.csv, a table of each "
            "scene's class percentages.\nA scene that fails is noted there, and the rest go on. "
            "Run it again with the same folder to resume: finished masks are kept."
        )

    def fields_of(self, option: Option) -> list[Field]:
        """Offer a folder of scenes beside the list of them."""
        if option.name != "scenes":
            return fields_of(option)
        folder = tr("Folder of scenes"), tr("Holds .SAFE folders, zips, band folders or rasters.")
        scenes = fields.layers("INPUT", tr("Or scenes"), tr(option.help), optional=True)
        return [fields.folder("FOLDER", *folder), scenes]

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the files to the outputs."""
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Summary table")))
        self.addOutput(QgsProcessingOutputMultipleLayers("MASKS", tr("Masks")))

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"MASKED": tr("Scenes with a mask"), "FAILED": tr("Scenes that failed")}

    def arguments(self, form: Form) -> list[str]:
        """Ask for scenes in the form's own words."""
        if not (form.given("FOLDER") or form.listed("INPUT")):
            raise QgsProcessingException(tr("Choose a folder of scenes, or some scenes."))
        return super().arguments(form)

    def words(self) -> list[str]:
        """Return the command, which tells a folder from a file by the output's name."""
        return ["predict"]

    def finish(self, result: Values, form: Form) -> Values:
        """Return the files and the counts."""
        masks = [scene["mask"] for scene in result["scenes"] if scene["mask"]]
        return {"SUMMARY": result["summary"], "MASKS": masks, **super().finish(result, form)}
