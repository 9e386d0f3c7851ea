"""`cloudmask:doctor`."""

from __future__ import annotations

import platform

from qgis.core import Qgis, QgsProcessingOutputString

from ..core import summaries, tr
from .base import Algorithm, Values
from .form import Form


class Doctor(Algorithm):
    """The versions of everything, and a trial of the jobs."""

    command, family = "doctor", "setup"
    keywords = "doctor,bug,report,versions,diagnose"

    def displayName(self) -> str:
        """Return the name in the Toolbox."""
        return tr("Check Cloudmask, for a bug report")

    def about(self) -> str:
        """Return what it does."""
        return tr(
            "Lists this computer's system and the version of each library, and tries the jobs on "
            "a simulated scene. Copy the log into your bug report."
        )

    def declared(self) -> Values:
        """Return no options."""
        return {}

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        """Add the text to the outputs."""
        self.addOutput(QgsProcessingOutputString("REPORT", tr("Report")))

    def arguments(self, form: Form) -> list[str]:
        """Say first what only QGIS knows, in case the core fails."""
        form.feedback.pushInfo(_own())
        return []

    def finish(self, result: Values, form: Form) -> Values:
        """Return all of it as text."""
        return {"REPORT": "\n".join([_own(), *summaries.summarise(self.command, result)])}


def _own() -> str:
    return (
        f"QGIS {Qgis.version()}, with Python {platform.python_version()} for {platform.machine()}"
    )
