"""`cloudmask:skyclassify`."""

from ..core import tr
from ..styles import style_as_stored
from .base import Algorithm, Values
from .form import Form


class SkyClassify(Algorithm):
    """Photos and a model to a table and a layer."""

    command, family = "sky_classify", "sky"
    keywords = "sky,photo,camera,cloud type,tdlbp,wml,dinov2"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Classify sky photos")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Gives each photo a class and a confidence, with the time and position from its EXIF. "
            "Photos with a position become points, and the feature form shows the photo.\n"
            "A photo that cannot be read is named in the log and skipped."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"CLASSIFIED": tr("Photos classified"), "SKIPPED": tr("Photos skipped")}

    def finish(self, result: Values, form: Form) -> Values:
        """Return the counts."""
        style_as_stored(form.context, form.outputs.get("LAYER", ""))
        return {"CLASSIFIED": sum(result["photos"].values()), "SKIPPED": len(result["skipped"])}
