"""`cloudmask:series`."""

from ..core import tr
from ..styles import load_series
from .base import Values
from .form import Form
from .many import OnManyScenes


class Series(OnManyScenes):
    """Scenes and polygons to a table of indices."""

    command, family = "series", "seasons"
    keywords = "ndvi,time series,zonal,field,season,phenology,temporal,index"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Time series by polygon")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Masks each scene around your polygons, and writes a row for each polygon and date "
            "with the mean of NDVI, or other indices, over its clear pixels. A date that is too "
            "cloudy has no value.\nJoin the table to your polygons by its field zone. The report "
            "plots each curve, and shows each date."
        )

    def numbers(self) -> dict[str, str]:
        """Return the numeric outputs."""
        return {
            "DATES": tr("Dates"),
            "FILLED_PERCENT": tr("Per cent of the rows that have values"),
            "FAILED": tr("Scenes that failed"),
        }

    def finish(self, result: Values, form: Form) -> Values:
        """Load the table, which as a plain file QGIS would not."""
        load_series(
            form.context,
            result["output"],
            result["numbered"],
            ["clear_percent", *result["indices"]],
        )
        return super().finish(result, form)
