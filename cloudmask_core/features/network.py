"""Feature group N: a very small U-Net.

It sees about 60 pixels around and says how cloud-like, shadow-like, and so on, each pixel is.
"""

from collections.abc import Mapping

import numpy as np

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.features.layers import LANES, Layers, Shapes, to_planes
from cloudmask_core.features.windows import slide, trim
from cloudmask_core.simd import kernel, load, multiply_add, store

BANDS = ("B02", "B03", "B04", "B08", "B10", "B11", "B12")
REQUIRED = BANDS[:4]
# A band enters as 4 ((1 + value / floor) ^ 1/4 - 1): much like a logarithm, but it vectorises.
FLOORS = (0.04, 0.04, 0.04, 0.04, 0.004, 0.04, 0.04)
INPUTS = 2 * len(BANDS) - len(REQUIRED)  # the bands, then whether each optional one is present
OUTPUTS = ("cloud", "shadow", "high", "water", "snow")  # logits
HALO = 62
STRIP = 16  # full-size layers run on this many rows at a time, to stay in cache

LAYERS = {
    "stem": (1, INPUTS, 16),
    "down1": (2, 16, 16),
    "encode1": (3, 16, 16),
    "down2": (2, 16, 32),
    "encode2": (3, 32, 32),
    "down3": (2, 32, 48),
    "encode3": (3, 48, 48),
    "down4": (2, 48, 48),
    "encode4": (3, 48, 48),
    "decode4": (3, 48, 48),
    "decode3": (3, 48, 32),
    "decode2": (3, 32, 16),
    "decode1": (3, 16, 16),
    "decode0": (1, 16, 16),
    "head": (1, 16, len(OUTPUTS)),
}


@kernel
def encode(bands: Planes) -> Array:
    """Return the network's inputs (rows, columns, `INPUTS`) for reflectance of `BANDS`."""
    height, width = bands.shape[1:]
    out = np.empty((height, width, INPUTS), np.float32)
    line, zero, one = np.empty((INPUTS, width), np.float32), np.float32(0), np.float32(1)
    for y in range(height):
        for band in range(len(BANDS)):
            values, scale = bands[band, y], np.float32(1 / FLOORS[band])
            for x in range(width):
                value = values[x] if values[x] > 0 else zero
                line[band, x] = np.float32(4) * (np.sqrt(np.sqrt(one + value * scale)) - one)
            if band >= len(REQUIRED):
                for x in range(width):
                    line[band + len(BANDS) - len(REQUIRED), x] = (
                        one if values[x] == values[x] else zero
                    )
        for x in range(width):
            for channel in range(INPUTS):
                out[y, x, channel] = line[channel, x]
    return out


class Network(Layers):
    """The U-Net with its weights."""

    @property
    def shapes(self) -> Shapes:
        """The layers."""
        return LAYERS

    def __call__(self, bands: Mapping[str, Plane]) -> Planes:
        """Return the logits of a block whose sides are multiples of 16, given `HALO` around it."""
        valid = ~np.isnan(bands[BANDS[0]])
        absent = np.broadcast_to(np.float32(np.nan), valid.shape)
        planes = [bands.get(band, absent) for band in BANDS]

        def stem(rows: slice, columns: slice) -> Array:
            inputs = encode(np.stack([plane[rows, columns] for plane in planes]))
            return self._layer("stem", inputs, valid[rows, columns])

        covered = slide(np.logical_or, valid, 2, 2)
        x = np.empty((*covered.shape, LAYERS["down1"][2]), np.float32)
        for top in range(0, len(valid), STRIP):
            half = slice(top // 2, (top + STRIP) // 2)
            x[half] = self._layer(
                "down1", stem(slice(top, top + STRIP), slice(None)), covered[half]
            )
        x = self._descend(x, covered, 1)

        out = np.empty((len(OUTPUTS), *trim(valid, HALO).shape), np.float32)
        for top in range(0, out.shape[1], STRIP):
            fine = stem(slice(HALO + top, HALO + top + STRIP), slice(HALO, -HALO))
            merged = _merge(x[top // 2 : (top + STRIP) // 2], fine, 0)
            logits = self._layer("head", self._layer("decode0", merged), floor=-np.inf)
            to_planes(logits, out, top)
        return out

    def _descend(self, x: Array, covered: Array, level: int) -> Array:
        """Run one level and all below it. `covered` marks the cells of `x` that hold any data."""
        covered = trim(covered, 1)
        x = self._layer(f"encode{level}", x, covered)
        if (down := f"down{level + 1}") in LAYERS:
            coarser = slide(np.logical_or, covered, 2, 2)
            below = self._descend(self._layer(down, x, coarser), coarser, level + 1)
            crop = int(level == 1)  # the last level up has one cell more of halo than it needs
            x = _merge(below, x, crop)
        margin = (len(covered) - len(x)) // 2 + 1
        return self._layer(f"decode{level}", x, trim(covered, margin))


@kernel
def _merge(coarse: Array, fine: Array, crop: int) -> Array:
    """Double `coarse`, drop `crop` cells from its sides, and add the middle of `fine`."""
    height, width = 2 * (coarse.shape[0] - crop), 2 * (coarse.shape[1] - crop)
    channels, margin = fine.shape[2], (len(fine) - height) // 2
    out = np.empty((height, width, channels), np.float32)
    for y in range(height):
        near, far, line = fine[y + margin, margin:], coarse[(y + crop) >> 1], out[y]
        for x in range(width):
            for c in range(0, channels, LANES):
                at, under = x * channels + c, ((x + crop) >> 1) * channels + c
                total = multiply_add(load(far, under, LANES), np.float32(1), load(near, at, LANES))
                store(line, at, total)
    return out
