"""Feature group N: a very small U-Net.

It sees about 60 pixels around and says how cloud-like, shadow-like, and so on, each pixel is.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.compiling import kernel
from cloudmask_core.features.layers import LANES, Layers, Shapes, to_planes
from cloudmask_core.features.windows import slide, trim
from cloudmask_core.simd import load, maximum, multiply_add, store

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


def encode(bands: Planes) -> Array:
    """Return the network's inputs (rows, columns, `INPUTS`) for reflectance of `BANDS`."""
    lines = np.empty((INPUTS, bands[0].size), np.float32)
    _encode(bands.reshape(len(bands), 1, -1), 0, 0, np.array(FLOORS, np.float32), lines)
    return lines.T.reshape(*bands.shape[1:], INPUTS)


@kernel
def _encode(bands: Planes, y: int, left: int, floors: Array, lines: Array) -> None:
    """Fill a line for each band from one row, and then one for each optional band's presence."""
    zero, one = np.float32(0), np.float32(1)
    for band, floor in enumerate(floors):
        values, line, scale = bands[band, y, left:], lines[band], one / floor
        for x in range(len(line)):
            value = values[x] if values[x] > 0 else zero
            line[x] = np.float32(4) * (np.sqrt(np.sqrt(one + value * scale)) - one)
        if band >= len(REQUIRED):
            line = lines[band + len(floors) - len(REQUIRED)]
            for x in range(len(line)):
                line[x] = one if values[x] == values[x] else zero


@kernel
def _stem(bands: Planes, floors: Array, weight: Array, bias: Array, top: int, margin: int) -> Array:
    """Run the first layer on a strip, straight from the planes of the bands that are present."""
    width, zero = bands.shape[2] - 2 * margin, np.float32(0)
    out, lines = (
        np.empty((STRIP, width, LANES), np.float32),
        np.empty((len(weight), width), np.float32),
    )
    for y in range(STRIP):
        _encode(bands, top + y, margin, floors, lines)
        witness = bands[0, top + y, margin:]
        for x in range(width):
            total = load(bias, 0, LANES)
            for k in range(len(weight)):
                total = multiply_add(load(weight, k * LANES, LANES), lines[k, x], total)
            store(out, (y * width + x) * LANES, maximum(total, zero))
            if witness[x] != witness[x]:
                out[y, x] = 0
    return out


class Network(Layers):
    """The U-Net with its weights."""

    @property
    def shapes(self) -> Shapes:
        """The layers."""
        return LAYERS

    def __call__(self, bands: Mapping[str, Plane]) -> Planes:
        """Return the logits of a block whose sides are multiples of 16, given `HALO` around it."""
        present = [number for number, band in enumerate(BANDS) if band in bands]
        flags = [number + len(BANDS) - len(REQUIRED) for number in present[len(REQUIRED) :]]
        planes = np.stack([bands[BANDS[number]] for number in present])
        weight, bias = self.arrays["stem.weight"][0, 0, present + flags], self.arrays["stem.bias"]
        stem = partial(_stem, planes, np.array(FLOORS, np.float32)[present], weight, bias)

        valid = ~np.isnan(planes[0])
        covered = slide(np.logical_or, valid, 2, 2)
        x = np.empty((*covered.shape, LAYERS["down1"][2]), np.float32)
        for top in range(0, len(valid), STRIP):
            half = slice(top // 2, (top + STRIP) // 2)
            fine = stem(min(top, len(valid) - STRIP), 0)[max(top + STRIP - len(valid), 0) :]
            x[half] = self._layer("down1", fine, covered[half])
        x = self._descend(x, covered, 1)

        out = np.empty((len(OUTPUTS), *trim(valid, HALO).shape), np.float32)
        for top in range(0, out.shape[1], STRIP):
            fine = stem(HALO + top, HALO)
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
