"""Recipes of format 1, whose networks were plain arrays of two fixed shapes."""

import hashlib
from collections.abc import Mapping
from typing import Any

from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.archive import Arrays, under


def stored_recipe(settings: Mapping[str, Any], arrays: Arrays) -> Recipe:
    """Read the recipe of a model file or a stack, of any format so far."""
    if "resnet_form" not in settings:
        return Recipe.restore(settings, arrays)
    from cloudmask_core.models.resnet import resnet  # noqa: PLC0415 - slow to load
    from cloudmask_core.models.unet import unet  # noqa: PLC0415

    settings, graphs = dict(settings), {}
    for name in filter(settings.__getitem__, ("network", "resnet")):
        layers = under(name, arrays)
        content = b"".join(layers[key].tobytes() for key in sorted(layers))
        if hashlib.sha256(content).hexdigest()[:16] != settings[name]:
            raise ValueError("its network's weights have changed")
        form = settings["bands"], settings["resnet_form"]
        network = unet(layers) if name == "network" else resnet(layers, *form)
        settings[name], graphs[f"{name}.onnx"] = network.stored()
    return Recipe.restore(settings, graphs)
