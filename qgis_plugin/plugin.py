"""Registers the provider, on the desktop and in `qgis_process`, and the desktop's menu."""

from __future__ import annotations

from functools import partial
from typing import Any

import processing
from qgis.core import QgsApplication
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QMenu

from .core import ICON, tr
from .correcting import Corrector
from .provider import CloudmaskProvider
from .runtime import workers
from .training_layer import start_drawing


def _dialog(name: str) -> Any:
    return partial(processing.execAlgorithmDialog, f"cloudmask:{name}")


class CloudmaskPlugin:
    """The object that QGIS loads and unloads."""

    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: CloudmaskProvider | None = None
        self._menu: QMenu | None = None

    def initProcessing(self) -> None:
        """Add the provider."""
        if self._provider is None:
            self._provider = CloudmaskProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            self._provider.refreshAlgorithms()  # only now can the example models find their steps

    def initGui(self) -> None:
        """Add what the desktop shows."""
        self.initProcessing()
        self._menu = menu = self._iface.rasterMenu().addMenu(QIcon(ICON), "Cloudmask")
        self.corrector = Corrector(self._iface)
        drawing = partial(start_drawing, self._iface, tr("Draw polygons, and give each its class."))
        self._toolbar = self._iface.addToolBar("Cloudmask")
        self._toolbar.setObjectName("Cloudmask")
        for text, action, in_toolbar in (
            (tr("Mask Clouds…"), _dialog("predict"), True),
            (tr("Correct Mask"), self.corrector.press, True),
            (tr("Time Series by Polygon…"), _dialog("series"), False),
            (tr("Cloud-free Composite…"), _dialog("composite"), False),
            (tr("Refine a Model…"), _dialog("refine"), False),
            (tr("New Training Layer"), drawing, False),
            (tr("Set Up Cloudmask…"), _dialog("setup"), False),
            (tr("Check Cloudmask…"), _dialog("doctor"), False),
        ):
            (entry := menu.addAction(text)).triggered.connect(lambda _, action=action: action())
            if in_toolbar:
                self._toolbar.addAction(entry)

    def unload(self) -> None:
        """Remove the menu and the provider."""
        workers.stop_idle()
        if self._menu is not None:
            self._iface.mainWindow().removeToolBar(self._toolbar)
            self._toolbar.deleteLater()
            self._iface.rasterMenu().removeAction(self._menu.menuAction())
            self._menu = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
