"""Cloudmask's Processing plugin. It imports only QGIS and the standard library."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """Return the plugin; QGIS calls this."""
    from .plugin import CloudmaskPlugin  # noqa: PLC0415 - only QGIS can import it

    return CloudmaskPlugin(iface)
