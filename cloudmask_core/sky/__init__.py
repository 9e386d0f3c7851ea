"""Sky photos to descriptors, and descriptors to cloud types."""
