"""Registers the provider, on the desktop and in `qgis_process`, and the desktop's menu."""

from functools import partial
from typing import Any

import processing
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QMenu

from .core import ICON, tr
from .provider import CloudmaskProvider
from .training_layer import add_training_layer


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
        for text, action in (
            (tr("Mask Clouds…"), partial(processing.execAlgorithmDialog, "cloudmask:predict")),
            (tr("New Training Layer"), self._new_training_layer),
            (tr("Set Up Cloudmask…"), partial(processing.execAlgorithmDialog, "cloudmask:setup")),
        ):
            menu.addAction(text).triggered.connect(lambda _, action=action: action())

    def unload(self) -> None:
        """Remove the menu and the provider."""
        if self._menu is not None:
            self._iface.rasterMenu().removeAction(self._menu.menuAction())
            self._menu = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None

    def _new_training_layer(self) -> None:
        bar = self._iface.messageBar()
        try:
            layer = add_training_layer(QgsProject.instance().crs())
        except OSError as error:
            bar.pushCritical("Cloudmask", tr("Cannot make the layer: {}").format(error))
            return
        self._iface.setActiveLayer(layer)
        layer.startEditing()
        self._iface.actionAddFeature().trigger()
        text = tr("Draw polygons, and give each its class. They are saved in {}.")
        bar.pushInfo("Cloudmask", text.format(layer.source()))
