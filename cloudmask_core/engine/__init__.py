"""A scene and a model to strips of a mask: blocks, halos and threads."""
