"""`cloudmask:predict`."""

from ..core import codes, tr
from ..styles import style_mask, style_uncertainty
from .base import Algorithm, Values
from .form import Form

# One output for each class. Cloud and shadow come from the result's own fields.
CLASS_KEYS = {
    code: f"{name.upper().replace(' ', '_')}_PERCENT"
    for code, name in codes.CLASS_NAMES.items()
    if code != codes.Code.SHADOW
}


class Predict(Algorithm):
    """A scene to a mask."""

    command, family = "predict", "masking"
    keywords = "predict,shadow,water,snow,cirrus,classify"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Mask clouds")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Classifies a Sentinel-2, Landsat or HLS scene into low cloud (2), high cloud (3), "
            "cloud shadow (4), ground (5), water (6) and snow (7). Nodata is 0.\n"
            "Only the scene is needed: a bundled model is chosen to suit its bands. With the SWIR "
            "bands B11 and B12, snow is told from cloud much better.\n"
            "What is clear loads transparent, so that the scene shows through. Where the mask is "
            "wrong, press Correct Mask."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        names = {key: codes.CLASS_NAMES[code] for code, key in CLASS_KEYS.items()}
        names = {
            "CLOUD_PERCENT": "cloud",
            "SHADOW_PERCENT": "cloud shadow",
            **names,
            "NODATA_PERCENT": "nodata",
        }
        return {key: tr("Per cent {}").format(tr(name)) for key, name in names.items()}

    def finish(self, result: Values, form: Form) -> Values:
        """Return the percentages; that of a class which the model lacks is NULL."""
        outputs = ("--output=", "--probabilities=", "--uncertainty=", "--study-area=")
        made_with = [each for each in form.arguments if not each.startswith(outputs)]
        style_mask(form.context, form.outputs["OUTPUT"], result["classes"], made_with)
        if "UNCERTAINTY" in form.outputs:
            style_uncertainty(form.context, form.outputs["UNCERTAINTY"])
        shares = {
            key: result["percentages"].get(codes.CLASS_NAMES[code])
            for code, key in CLASS_KEYS.items()
        }
        return {key: shares.get(key, result.get(key.lower())) for key in self.numbers()}
