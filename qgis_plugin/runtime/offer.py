"""Offering to set up, where an algorithm is run on the desktop before that."""

from __future__ import annotations

import qgis.utils
from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt.QtCore import QThread
from qgis.PyQt.QtWidgets import QMessageBox

from ..core import tr
from . import interpreter


def wants_set_up() -> bool:
    """Ask, if there is a need and somebody to ask."""
    application = QgsApplication.instance()
    if not qgis.utils.iface or QThread.currentThread() != application.thread():
        return False
    try:
        interpreter.find_python()
    except interpreter.NotSetUpError:
        question = tr(
            "Cloudmask needs to be set up once. That downloads a few hundred MB into your QGIS "
            "profile, and takes a few minutes.\n\nSet up now, and then carry on?"
        )
        answer = QMessageBox.question(application.activeWindow(), "Cloudmask", question)
        return bool(answer == QMessageBox.StandardButton.Yes)
    except QgsProcessingException:  # which the run itself will report
        pass
    return False
