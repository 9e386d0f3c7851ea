"""Masks as arrays: legends, decisions, clean-up and scores."""
