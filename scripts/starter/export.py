"""A trained U-Net as the product's `Network`: unpadded, with its batch norm folded in."""

import numpy as np
import torch

from cloudmask_core.arrays import Array
from cloudmask_core.features.network import Network
from cloudmask_core.models.graph import Graph
from cloudmask_core.models.logits import LOGITS
from cloudmask_core.sensors.missions import SCL
from scripts.starter.network import GAIN, OPTIONAL, RAISED, UNet, survey_weights
from scripts.starter.planes import BANDS, FLOORS

INPUTS = (*BANDS, SCL)
RIM = 2  # pixels that make the sizes even at every level; interpolation spoils one


@torch.no_grad()
def _arrays(unet: UNet) -> dict[str, Array]:
    arrays = {}
    for name, convolution in unet.convolutions.items():
        weight = unet.first_weight(name) if name in ("stem", "down") else convolution.weight
        weight, bias = weight.permute(2, 3, 1, 0), convolution.bias
        if name in unet.norms:
            norm = unet.norms[name]
            gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
            weight, bias = weight * gain, norm.bias - norm.running_mean * gain
        arrays[f"{name}.weight"] = weight.detach().numpy()
        arrays[f"{name}.bias"] = (
            np.zeros(weight.shape[3]) if bias is None else bias.detach().numpy()
        )
    return arrays | {
        "survey.weight": survey_weights().permute(2, 3, 1, 0).numpy(),
        "survey.bias": np.zeros(2),
    }


def export(unet: UNet) -> Network:
    """Return the same function as a graph."""
    g = Graph(_arrays(unet))

    def pooled(x: str) -> str:
        return g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])

    def halved(nodata: str) -> str:
        return g.add("Neg", pooled(g.add("Neg", nodata)))  # nodata only if all its pixels are

    def raised() -> str:
        side = 1 << (unet.levels - 1)
        found = g.trim(g.convolve("survey", "planes", given=True), 2 * side - 1)
        cells = g.add("MaxPool", found, kernel_shape=[side] * 2, strides=[side] * 2)
        width = RAISED[1] - RAISED[0]
        scaled = g.add("Mul", cells, np.reshape([-1 / width, 1], (2, 1, 1)))
        shares = g.add(
            "Clip", g.add("Sub", scaled, np.reshape([RAISED[0] / width, 0], (2, 1, 1))), 0.0, 1.0
        )
        return g.add("ReduceProd", shares, [1])

    def descend(x: str, nodata: str, level: int) -> tuple[str, int]:
        """Run a level and all below it. Return the margin that this loses."""
        nodata, lost = g.trim(nodata, 1), 0
        if level > 1:
            x = g.convolve(f"encode{level}", x, nodata)
            if level == unet.levels:
                x = g.add("Add", x, g.convolve("surface", raised()))
            wide = g.add("Relu", g.convolve(f"expand{level}", g.add("Relu", x)))
            x = g.add("Relu", g.add("Add", g.convolve(f"reduce{level}", wide), x))
        else:
            x = g.add("Relu", g.convolve("encode1", x, nodata))
        if level < unet.levels:
            below, lost = descend(pooled(x), halved(nodata), level + 1)
            lost, width = 2 * lost, len(g.arrays[f"encode{level}.bias"])
            x = g.add("Add", g.trim(x, lost, width), g.double(below))
        return g.add("Relu", g.convolve(f"decode{level}", x, g.trim(nodata, lost + 1))), lost + 2

    nodata = halved(g.nodata())
    coarse, lost = descend(
        g.add("Relu", g.convolve("down", "planes", nodata, given=True)), nodata, 1
    )
    stem = g.add("Relu", g.convolve("stem", g.trim("planes", 2 * lost), given=True))
    both = g.add(
        "Add", g.convolve("fine", stem), g.double(g.convolve("coarse", coarse), smooth=True)
    )
    graph = g.finish(g.trim(g.convolve("head", g.add("Relu", both)), RIM))
    optional, floors = tuple(INPUTS[n] for n in OPTIONAL), tuple(round(float(f), 4) for f in FLOORS)
    sizes = 2 * lost + RIM, 1 << unet.levels
    return Network(graph, INPUTS, optional, floors, GAIN, -GAIN, LOGITS, *sizes, levels=("l2a",))
