# What scripts/check.py needs: QGIS, the core's libraries, and the tests' oracles.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - libopenblas # qgis_process does not start without it
  - libgdal-jp2openjpeg
  - charset-normalizer
  - defusedxml
  - numba
  - pillow
  - py-xgboost-cpu
  - pyogrio
  - pytorch-cpu
  - rasterio
  - scipy
  - shapely
  - torchvision
  - tqdm
  - transformers
  - truststore
  - mypy
  - pytest
  - ruff
  - scikit-image
  - scikit-learn
