"""Cloud masks for Sentinel-2: `mask_array`, `mask_xarray`, and the functions of `jobs` for files.

Each is imported on first use, as the QGIS plugin loads this package for its `options` alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cloudmask_core import jobs
    from cloudmask_core.in_memory import mask_array, mask_xarray

__all__ = ["jobs", "mask_array", "mask_xarray"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    if name == "jobs":
        return import_module(f"{__name__}.jobs")
    return getattr(import_module(f"{__name__}.in_memory"), name)
