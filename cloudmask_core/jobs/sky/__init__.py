"""The three jobs on sky photos."""
