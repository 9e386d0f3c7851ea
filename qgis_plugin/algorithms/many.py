"""What the algorithms on many scenes share."""

from qgis.core import QgsProcessingException

from ..core import tr
from . import fields
from .base import Algorithm
from .fields import Field
from .form import Form
from .from_options import Option, fields_of


class OnManyScenes(Algorithm):
    """Its scenes are a folder, a list, or both."""

    def fields_of(self, option: Option) -> list[Field]:
        """Offer a folder of scenes beside the list of them."""
        if option.name != "scenes":
            return fields_of(option)
        folder = tr("Folder of scenes"), tr("Holds .SAFE folders, zips, band folders or rasters.")
        scenes = fields.layers("INPUT", tr("Or scenes"), tr(option.help), optional=True)
        return [fields.folder("FOLDER", *folder), scenes]

    def arguments(self, form: Form) -> list[str]:
        """Ask for scenes in the form's own words."""
        if not (form.given("FOLDER") or form.listed("INPUT")):
            raise QgsProcessingException(tr("Choose a folder of scenes, or some scenes."))
        return super().arguments(form)

    def words(self) -> list[str]:
        """Return the command, which tells a folder from a file by the output's name."""
        return self.command.split("_")[:1]
