"""Masks and labels in files, read as classes on any grid."""
