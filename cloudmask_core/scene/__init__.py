"""A product on disk, as rows of reflectance on one grid."""
