"""Cloud masks for Sentinel-2. The Python API is `cloudmask_core.jobs`.

The QGIS plugin imports this package for `choices`, so importing it loads nothing else.
"""

__version__ = "0.2.0"
