"""Samples to a model, planes to class probabilities, and the model file."""
