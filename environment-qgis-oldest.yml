# The oldest QGIS that the plugin supports, with none of the core's libraries: set-up is tested here.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - qgis=3.40
  - libopenblas # qgis_process does not start without it
  - pip
