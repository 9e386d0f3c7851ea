"""torchvision's VGG: its weights, and the part summing maps of its convolutions. Needs torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torchvision.models import get_model

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sky.tensors import as_input

TIMM_NAMES = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3"}


def skeleton(backbone: str) -> Any:
    """Return the network with no memory behind its weights."""
    with torch.device("meta"):
        return get_model(backbone, init_weights=False)


def convolutions(network: Any) -> list[Any]:
    """Return the convolutions in order; the paper counts them from 1."""
    return [module for module in network.features if isinstance(module, torch.nn.Conv2d)]


def load(backbone: str, path: Path, depth: int | None = None) -> Any:
    """Return the network with its first `depth` convolutions, or all but its last layer, set.

    The file is torchvision's state or timm's, in either's format.
    """
    network = skeleton(backbone)
    needed = convolutions(network)[:depth] + ([] if depth else list(network.classifier[:4:3]))
    try:
        stored = (
            load_file(path)
            if path.suffix.lower() == ".safetensors"
            else torch.load(path, "cpu", weights_only=True)
        )
        for theirs, ours in TIMM_NAMES.items():
            stored = {name.replace(theirs, ours): values for name, values in stored.items()}
        for name, module in network.named_modules():
            if module in needed:
                _assign(module, stored[f"{name}.weight"], stored[f"{name}.bias"])
    except Exception as error:  # the two formats' readers raise errors of many kinds
        raise CloudmaskError(
            f"{path.name} does not hold the weights of {backbone}: check the file and "
            f"{spell('backbone')}."
        ) from error
    return network


def _assign(module: Any, weight: Any, bias: Any) -> None:
    state = {"weight": weight.float().reshape(module.weight.shape), "bias": bias.float()}
    module.load_state_dict(state, assign=True)


def export(network: Any, depth: int) -> dict[str, Array]:
    """Return the first convolutions' weights, as a model file keeps them."""
    return {
        f"conv{number}.{name}": values.cpu().numpy().copy()
        for number, module in enumerate(convolutions(network)[:depth], 1)
        for name, values in module.state_dict().items()
    }


class Trunk:
    """The network as far as `export` went."""

    def __init__(self, backbone: str, arrays: Mapping[str, Array]) -> None:
        network = skeleton(backbone)
        self._features, self._convolutions = network.features, convolutions(network)
        for number, module in enumerate(self._convolutions[: len(arrays) // 2], 1):
            _assign(
                module, *(torch.tensor(arrays[f"conv{number}.{n}"]) for n in ("weight", "bias"))
            )
            module.to(memory_format=torch.channels_last)  # which spares a copy at every layer

    def activations(self, pixels: Array, layers: Sequence[int]) -> list[Any]:
        """Return the rectified maps (rows, columns, channels) of some convolutions, in order."""
        found, number = [], 0
        with torch.inference_mode():
            x = as_input(pixels[None])
            for module in self._features:
                x, number = module(x), number + (module in self._convolutions)
                if number in layers and isinstance(module, torch.nn.ReLU):
                    found.append(x[0].permute(1, 2, 0))
                    if len(found) == len(layers):
                        break
        return found


def part_sums(maps: Any, parts: int) -> Array:
    """Split the channels evenly and in order, and add up each part: (parts, rows, columns)."""
    sums: Array = maps.unflatten(2, (parts, -1)).sum(3).permute(2, 0, 1).numpy()
    return sums
