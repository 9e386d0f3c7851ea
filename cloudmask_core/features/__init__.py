"""Reflectance to feature planes. Arrays in, arrays out; no files."""
