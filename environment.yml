# The core as users get it, from wheels, with the checkers and the tests' oracles.
# torch comes from conda-forge, whose build for the CPU is a tenth of the size.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pytorch-cpu
  - torchvision
  - pip:
      - --editable .[cluster,xarray]
      - bandit
      - detect-secrets
      - mypy
      - odc-stac
      - pytest
      - rioxarray
      - ruff
      - scikit-image
      - stackstac
      - transformers
