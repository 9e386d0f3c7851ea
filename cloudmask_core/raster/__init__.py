"""Grids, streams and files: what every layer needs to handle a large raster."""
