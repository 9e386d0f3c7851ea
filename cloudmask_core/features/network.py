"""A very small U-Net as a source of features, run by one Numba kernel.

It sees about 60 pixels around and says how cloud-like, shadow-like, and so on, each pixel is.
Activations are (rows, columns, channels). Convolutions are unpadded, so the halo is used up on the
way; and activations over nodata are zero, so the edge of the data acts as zero padding.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.features.windows import slide, trim
from cloudmask_core.simd import inline, kernel, load, maximum, multiply_add, store

BANDS = ("B02", "B03", "B04", "B08", "B10", "B11", "B12")
REQUIRED = BANDS[:4]
# A band enters as 4 ((1 + value / floor) ^ 1/4 - 1): much like a logarithm, but it vectorises.
FLOORS = (0.04, 0.04, 0.04, 0.04, 0.004, 0.04, 0.04)
INPUTS = 2 * len(BANDS) - len(REQUIRED)  # the bands, then whether each optional one is present
OUTPUTS = ("cloud", "shadow", "high", "water", "snow")  # logits
HALO = 62
LANES = 16  # channels come in multiples of this
GROUP = 6  # pixels worked on together: their sums fill twelve of AVX2's sixteen registers
STRIP = 16  # full-size layers run on this many rows at a time, to stay in cache

# Each layer's kernel size, input channels and output channels. Size 2 halves the resolution.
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


@dataclass(frozen=True, eq=False)
class Network:
    """`arrays` has `LAYER.weight` (size, size, inputs, outputs) and `LAYER.bias` for each layer."""

    arrays: Mapping[str, Array]

    def __post_init__(self) -> None:
        for name, (size, inputs, outputs) in LAYERS.items():
            for part, shape in ("weight", (size, size, inputs, outputs)), ("bias", (outputs,)):
                array = self.arrays[f"{name}.{part}"]
                if (array.shape, array.dtype) != (shape, np.float32) or not np.isfinite(
                    array
                ).all():
                    raise ValueError(f"the network's {name} layer is not valid")

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the weights."""
        content = b"".join(self.arrays[name].tobytes() for name in sorted(self.arrays))
        return hashlib.sha256(content).hexdigest()[:16]

    @cached_property
    def _packed(self) -> dict[str, tuple[Array, Array]]:
        """Weights in the order that the kernel reads them: by group of `LANES` outputs."""
        packed = {}
        for name, (size, _, outputs) in LAYERS.items():
            spare = (0, -outputs % LANES)
            weight = np.pad(self.arrays[f"{name}.weight"], [(0, 0)] * 3 + [spare])
            weight = weight.reshape(size, -1, weight.shape[-1] // LANES, LANES).transpose(
                2, 0, 1, 3
            )
            packed[name] = np.ascontiguousarray(weight), np.pad(self.arrays[f"{name}.bias"], spare)
        return packed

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
            _separate(logits, out, top)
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

    def _layer(self, name: str, x: Array, covered: Array | None = None, floor: float = 0) -> Array:
        size = LAYERS[name][0]
        weight, bias = self._packed[name]
        stride = 2 if size == 2 else 1
        shape = ((side - size) // stride + 1 for side in x.shape[:2])
        out = np.empty((*shape, len(bias)), np.float32)
        _convolve(x, weight, bias, stride, np.float32(floor), out)
        if covered is not None and not covered.all():
            out[~covered] = 0
        return out


@kernel
def _separate(activations: Array, planes: Planes, top: int) -> None:
    for y in range(activations.shape[0]):
        for channel in range(len(planes)):
            line = planes[channel, top + y]
            for x in range(len(line)):
                line[x] = activations[y, x, channel]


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


@inline
def _input(flat: Array, index: int) -> Any:
    return flat[np.uint64(index)]  # unsigned, so that no code is spent on negative indices


@kernel
def _convolve(x: Array, weight: Array, bias: Array, stride: int, floor: float, out: Array) -> None:
    """Each weight is loaded once for `GROUP` pixels. A row of the kernel is contiguous in `x`."""
    groups, size, run = weight.shape[:3]
    height, width, channels = out.shape
    flat, step, pitch = x.reshape(-1), stride * x.shape[2], x.shape[1] * x.shape[2]
    for y in range(height):
        for group in range(groups):
            for first in range(0, width, GROUP):
                # Past the end of the row, the last pixel is worked out again.
                p1, p2, p3 = (
                    min(first + 1, width - 1),
                    min(first + 2, width - 1),
                    min(first + 3, width - 1),
                )
                p4, p5 = min(first + 4, width - 1), min(first + 5, width - 1)
                a = b = c = d = e = f = load(bias, group * LANES, LANES)
                for row in range(size):
                    start, taps = (y * stride + row) * pitch, (group * size + row) * run * LANES
                    for k in range(run):
                        w = load(weight, taps + k * LANES, LANES)
                        a = multiply_add(w, _input(flat, start + first * step + k), a)
                        b = multiply_add(w, _input(flat, start + p1 * step + k), b)
                        c = multiply_add(w, _input(flat, start + p2 * step + k), c)
                        d = multiply_add(w, _input(flat, start + p3 * step + k), d)
                        e = multiply_add(w, _input(flat, start + p4 * step + k), e)
                        f = multiply_add(w, _input(flat, start + p5 * step + k), f)
                line = y * width * channels + group * LANES
                store(out, line + first * channels, maximum(a, floor))
                store(out, line + p1 * channels, maximum(b, floor))
                store(out, line + p2 * channels, maximum(c, floor))
                store(out, line + p3 * channels, maximum(d, floor))
                store(out, line + p4 * channels, maximum(e, floor))
                store(out, line + p5 * channels, maximum(f, floor))
