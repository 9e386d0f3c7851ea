"""`cloudmask:polygons`."""

from ..core import tr
from ..styles import style_polygons
from .base import Algorithm, Values
from .form import Form


class Polygons(Algorithm):
    """A mask to polygons."""

    command, family = "polygons", "masking"
    keywords = "vectorize,vectorise,polygonize,outline,geopackage"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Clouds as polygons")

    def about(self) -> str:
        """Return what it does."""
        return tr("Traces each patch of cloud or shadow in a mask, with its class and its area.")

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {"COUNT": tr("Polygons")}

    def finish(self, result: Values, form: Form) -> Values:
        """Colour the classes as a mask does."""
        style_polygons(form.context, form.outputs["OUTPUT"], list(result["counts"]))
        return {"COUNT": sum(result["counts"].values())}
