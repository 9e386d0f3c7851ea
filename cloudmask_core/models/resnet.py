"""Feature group Deep: the paper's small ResNet, with its batch norm folded into the weights.

The `patch` form sees each pixel's 5 x 5 neighbourhood by itself, padded with zeros at every layer.
The `dense` form runs the same layers once over a whole block, and so sees 31 x 31 pixels.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.features.network import Network
from cloudmask_core.features.recipe import DEEP_NAMES, PATCH
from cloudmask_core.models.graph import Graph

POOL, POOLED = 3, 3  # the sides of the average, and of what that leaves of a patch
STEM, WIDTH = 64, 32
FEATURES = WIDTH * POOLED**2
BLOCKS = {"block1": True, "block2": False, "block3": True, "block4": False}  # has it a shortcut?
HALO = 1 + 3 * len(BLOCKS) + PATCH // 2
FLOOR, GAIN, SHIFT = 0.04, 6, -8.5  # which centre the inputs on usual ground


def layer_shapes(bands: int) -> dict[str, tuple[int, int]]:
    """Return each layer's inputs and outputs, in the order in which they run."""
    shapes, inputs = {"stem": (bands, STEM)}, STEM
    for block, shortcut in BLOCKS.items():
        for part in "abcs"[: 3 + shortcut]:
            shapes[f"{block}{part}"] = (inputs if part in "as" else WIDTH, WIDTH)
        inputs = WIDTH
    return shapes


def encode(reflectance: Array) -> Array:
    """Return the inputs of training, as `Network` encodes them."""
    roots = np.sqrt(np.sqrt(np.maximum(reflectance, 0) / np.float32(FLOOR) + 1))
    return np.nan_to_num(GAIN * roots + SHIFT, copy=False)


def resnet(arrays: Mapping[str, Array], bands: Sequence[str], form: str) -> Network:
    """Return the network. Its features are in the order channel, row, column of the pooled map."""
    g, pad = Graph(arrays), int(form == "patch")
    shrink = 1 - pad
    x, nodata = g.first("stem", "planes", pad), g.trim(g.nodata(), shrink)
    for block, shortcut in BLOCKS.items():
        skip = g.convolve(f"{block}s", x, pad=pad) if shortcut else x
        skip = g.trim(skip, (3 - shortcut) * shrink, WIDTH)
        for part in "abc":
            nodata = g.trim(nodata, shrink)
            x = g.convolve(f"{block}{part}", x, nodata, pad)
            x = g.add("Relu", g.add("Add", x, skip) if part == "c" else x)
    x = g.add("AveragePool", x, kernel_shape=[POOL] * 2)
    if form == "dense":
        ends = [place + 1 - POOLED or 1 << 30 for place in range(POOLED)]
        x, places = g.add("Unsqueeze", x, [2]), np.ndindex(POOLED, POOLED)
        views = (g.add("Slice", x, [r, c], [ends[r], ends[c]], [3, 4]) for r, c in places)
        x = g.add("Concat", *views, axis=2)
    halo, floors = PATCH // 2 if pad else HALO, (FLOOR,) * len(bands)
    return Network(g.finish(x), tuple(bands), (), floors, GAIN, SHIFT, DEEP_NAMES, halo, form=form)


def layers_of(network: Network) -> dict[str, Array]:
    """Undo `resnet` or `unet`, to train on from there."""
    named = {name: array for name, array in network.weights.items() if "." in name}
    return {name: a.transpose(2, 3, 1, 0) if a.ndim == 4 else a for name, a in named.items()}
