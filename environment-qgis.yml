# The QGIS in which the plugin's tests run, with what they need to write their own inputs.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - libopenblas # qgis_process does not start without it
  - libgdal-jp2openjpeg
  - filelock
  - pillow
  - pip
  - pytest
  - rasterio
