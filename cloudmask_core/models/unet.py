"""The U-Net of format 1, whose files hold only its weights."""

from collections.abc import Mapping

from cloudmask_core.arrays import Array
from cloudmask_core.features.network import Network
from cloudmask_core.models.graph import Graph
from cloudmask_core.sensors.missions import CIRRUS, DEFAULT_BANDS, SHORTWAVE

BANDS = (*DEFAULT_BANDS, *SHORTWAVE)
FLOORS = tuple(0.004 if band == CIRRUS else 0.04 for band in BANDS)
OUTPUTS = ("cloud", "shadow", "high", "water", "snow")  # logits


def unet(arrays: Mapping[str, Array]) -> Network:
    """Return the network of these layers, whatever their widths and the number of levels.

    They are `stem`; `downN`, `encodeN` and `decodeN` for each level from 1; `decode0` and `head`.
    Convolutions are unpadded, so the halo is used up on the way.
    """
    g, levels = Graph(arrays), sum(name.startswith("down") for name in arrays) // 2

    def descend(x: str, nodata: str, level: int) -> tuple[str, int]:
        """Halve the image and run a level and all below it. Return the margin that this loses."""
        pooled = g.add("MaxPool", g.add("Neg", nodata), kernel_shape=[2, 2], strides=[2, 2])
        nodata = g.add("Neg", pooled)  # a cell is nodata only if all its pixels are
        x = g.add("Relu", g.convolve(f"down{level}", x, nodata))
        nodata, lost = g.trim(nodata, 1), 0
        x = g.add("Relu", g.convolve(f"encode{level}", x, nodata))
        if level < levels:
            below, lost = descend(x, nodata, level + 1)
            spare, width = int(level == 1), len(arrays[f"encode{level}.bias"])  # of the halo
            lost = 2 * lost + spare
            x = g.add("Add", g.trim(x, lost, width), g.trim(g.double(below), spare, width))
        return g.add("Relu", g.convolve(f"decode{level}", x, g.trim(nodata, lost + 1))), lost + 2

    coarse, lost = descend(g.first("stem", "planes"), g.nodata(), 1)
    # The first layer costs less to run again than to keep, and decode0 less before doubling.
    fine = g.convolve("decode0", g.first("stem", g.trim("planes", 2 * lost)))
    both = g.add("Add", fine, g.double(g.convolve("decode0", coarse, bias=False)))
    graph = g.finish(g.convolve("head", g.add("Relu", both)))
    return Network(graph, BANDS, SHORTWAVE, FLOORS, 4, -4, OUTPUTS, 2 * lost, max(1 << levels, 16))
