"""Registers the provider, on the desktop and in `qgis_process`."""

from qgis.core import QgsApplication

from .provider import CloudmaskProvider


class CloudmaskPlugin:
    """The object that QGIS loads and unloads."""

    def __init__(self) -> None:
        self._provider: CloudmaskProvider | None = None

    def initProcessing(self) -> None:
        """Add the provider."""
        if self._provider is None:
            self._provider = CloudmaskProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        """Add what the desktop shows."""
        self.initProcessing()

    def unload(self) -> None:
        """Remove the provider."""
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
