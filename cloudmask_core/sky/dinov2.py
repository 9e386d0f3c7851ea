"""The DINOv2 descriptor. Needs torch."""

from functools import cache
from typing import Any

import torch
from transformers import Dinov2Model
from transformers.utils import logging

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sky.hub import fetch
from cloudmask_core.sky.tensors import FAST_BFLOAT16, as_input

BLOCKS = (6, 9, 12)  # the earlier ones still know texture, which the last has given up for objects


@cache
def load() -> Any:
    """Return the network."""
    folder = fetch("dinov2", "config.json").parent
    fetch("dinov2")
    logging.disable_progress_bar()
    try:
        network = Dinov2Model.from_pretrained(folder).eval()  # nosec B615: a pinned commit's folder
    except Exception as error:  # safetensors' error has no other base
        raise CloudmaskError(f"The download in {folder} is damaged: delete it.") from error
    for module in network.modules():
        if FAST_BFLOAT16 and isinstance(module, torch.nn.Linear):
            module.bfloat16()
    return network


def describe(network: Any, pixels: Array) -> Array:
    """Return the mean and the spread of the patch tokens after each of `BLOCKS`."""
    parts: list[Any] = []
    with torch.inference_mode(), torch.autocast("cpu", enabled=FAST_BFLOAT16):
        tokens = network.embeddings(as_input(pixels[None]))
        for number, block in enumerate(network.encoder.layer, 1):
            tokens = block(tokens)
            if number in BLOCKS:
                patches = network.layernorm(tokens[0, 1:].float())
                parts += patches.mean(0), patches.std(0)
        values: Array = torch.cat(parts).numpy()
    return values
