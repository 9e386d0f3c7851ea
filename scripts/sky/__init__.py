"""The sky paper's experiments."""
