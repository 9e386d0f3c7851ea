"""Convolutions with stored weights, run by one Numba kernel.

Activations are (rows, columns, channels). Convolutions are unpadded, so a halo is used up on the
way; and activations over nodata are zero, so the edge of the data acts as zero padding.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.simd import load, maximum, multiply_add, store

LANES = 16  # channels come in multiples of this
GROUP = 6  # pixels worked on together: their sums fill twelve of AVX2's sixteen registers

Shapes = Mapping[str, tuple[int, int, int]]  # each layer's kernel size, inputs and outputs


@dataclass(frozen=True, eq=False)
class Layers(ABC):
    """`arrays` has `LAYER.weight` (size, size, inputs, outputs) and `LAYER.bias` for each layer."""

    arrays: Mapping[str, Array]

    @property
    @abstractmethod
    def shapes(self) -> Shapes:
        """The layers. One of size 2 halves the resolution."""

    def __post_init__(self) -> None:
        for name, (size, inputs, outputs) in self.shapes.items():
            for part, shape in ("weight", (size, size, inputs, outputs)), ("bias", (outputs,)):
                array = self.arrays[f"{name}.{part}"]
                fits = (array.shape, array.dtype) == (shape, np.float32)
                if not (fits and np.isfinite(array).all()):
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
        for name, (size, _, outputs) in self.shapes.items():
            spare = (0, -outputs % LANES)
            weight = np.pad(self.arrays[f"{name}.weight"], [(0, 0)] * 3 + [spare])
            weight = weight.reshape(size, -1, weight.shape[-1] // LANES, LANES)
            bias = np.pad(self.arrays[f"{name}.bias"], spare)
            packed[name] = np.ascontiguousarray(weight.transpose(2, 0, 1, 3)), bias
        return packed

    def _layer(self, name: str, x: Array, covered: Array | None = None, floor: float = 0) -> Array:
        """Convolve, raise to `floor`, and zero what is not `covered` by data."""
        weight, bias = self._packed[name]
        size = weight.shape[1]
        stride = 2 if size == 2 else 1
        shape = ((side - size) // stride + 1 for side in x.shape[:2])
        out = np.empty((*shape, len(bias)), np.float32)
        _convolve(x, weight, bias, stride, np.float32(floor), out)
        if covered is not None and not covered.all():
            _blank(out, covered)
        return out


@kernel
def to_planes(activations: Array, planes: Array, top: int) -> None:
    """Copy the first channels to `planes` (channels, rows, columns), from row `top` on."""
    for y in range(activations.shape[0]):
        for channel in range(len(planes)):
            line = planes[channel, top + y]
            for x in range(len(line)):
                line[x] = activations[y, x, channel]


@kernel
def _blank(activations: Array, covered: Array) -> None:
    for y in range(len(covered)):
        for x in range(covered.shape[1]):
            if not covered[y, x]:
                activations[y, x] = 0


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
