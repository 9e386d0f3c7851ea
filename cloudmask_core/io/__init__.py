"""Grids, rasters, vectors, tables and addresses, and outputs that appear whole."""
