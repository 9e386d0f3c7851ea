"""The steps of `scripts/build_starter.py`."""
