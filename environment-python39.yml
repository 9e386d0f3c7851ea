# The Python in QGIS 3.40's bundle for macOS. conda-forge has no QGIS for it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.9
