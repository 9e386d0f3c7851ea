"""Labels to samples, and samples to a validated model."""
