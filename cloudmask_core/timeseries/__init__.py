"""Many dates of one place: the check across them, composites, and means by zone. Arrays only."""
