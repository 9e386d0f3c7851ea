"""Each part of the product timed beside its peer."""
