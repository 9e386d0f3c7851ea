"""Feature group Deep: the paper's small ResNet, with its batch norm folded into the weights.

The `patch` form sees each pixel's 5 x 5 neighbourhood by itself, padded with zeros at every layer.
The `dense` form runs the same layers once over a whole block, and so sees 31 x 31 pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.features.layers import Layers, Shapes, to_planes
from cloudmask_core.features.windows import slide, trim

PATCH, POOL, POOLED = 5, 3, 3  # the sides of a patch, of the average, and of what that leaves
STEM, WIDTH = 64, 32
FEATURES = WIDTH * POOLED**2
BLOCKS = {"block1": True, "block2": False, "block3": True, "block4": False}  # has it a shortcut?
HALO = 1 + 3 * len(BLOCKS) + PATCH // 2
PATCHES_AT_ONCE = 64  # so that their activations stay in cache


def layer_shapes(bands: int) -> Shapes:
    """Return the layers, in the order in which they run."""
    shapes, inputs = {"stem": (3, bands, STEM)}, STEM
    for block, shortcut in BLOCKS.items():
        for part in "abcs"[: 3 + shortcut]:
            shapes[f"{block}{part}"] = (3, inputs if part in "as" else WIDTH, WIDTH)
        inputs = WIDTH
    return shapes


def encode(reflectance: Array) -> Array:
    """Return the inputs: much like a logarithm, centred on usual ground, and 0 for nodata."""
    roots = np.sqrt(np.sqrt(np.maximum(reflectance, 0) * np.float32(25) + np.float32(1)))
    return np.nan_to_num(np.float32(6) * roots - np.float32(8.5), copy=False)


def shifted(plane: Array, size: int) -> list[Array]:
    """Return the views that hold each pixel's `size` x `size` neighbours, in reading order."""
    windows = sliding_window_view(plane, (size, size), axis=(0, 1))
    return [windows[..., y, x] for y, x in np.ndindex(size, size)]


@dataclass(frozen=True, eq=False)
class ResNet(Layers):
    """Features are in the order channel, row, column of the pooled map."""

    bands: int
    form: str

    @property
    def shapes(self) -> Shapes:
        """The layers."""
        return layer_shapes(self.bands)

    def __call__(self, bands: Sequence[Plane]) -> Sequence[Plane] | Planes:
        """Return the features of a block that has `HALO` around it."""
        image = np.stack(bands)
        if self.form == "patch":
            windows = sliding_window_view(trim(image, HALO - PATCH // 2), (PATCH, PATCH), (1, 2))
            rows = [self.on_patches(row) for row in windows.transpose(1, 2, 0, 3, 4)]
            return np.stack(rows).transpose(2, 0, 1)
        x = self._trunk(image, padded=False)
        to_planes(x, maps := np.empty((WIDTH, *x.shape[:2]), np.float32), 0)
        pooled = (slide(np.add, plane, POOL) / np.float32(POOL**2) for plane in maps)
        return [view for plane in pooled for view in shifted(plane, POOLED)]

    def on_patches(self, patches: Array) -> Array:
        """Return (patches, features) for reflectance (patches, bands, 5, 5)."""
        out = np.zeros((len(patches), WIDTH, POOLED, POOLED), np.float32)
        wanted = np.flatnonzero(~np.isnan(patches[:, 0, PATCH // 2, PATCH // 2]))
        for start in range(0, len(wanted), PATCHES_AT_ONCE):
            some = wanted[start : start + PATCHES_AT_ONCE]
            # Patches lie side by side, with a column of nodata that pads both neighbours.
            row = np.full((self.bands, PATCH, len(some), PATCH + 1), np.nan, np.float32)
            row[..., :PATCH] = patches[some].transpose(1, 2, 0, 3)
            x = self._trunk(row.reshape(self.bands, PATCH, -1), padded=True)
            x = x.reshape(PATCH, len(some), PATCH + 1, WIDTH)[:, :, :PATCH].swapaxes(1, 2)
            out[some] = np.mean(shifted(x, POOL), axis=0).transpose(2, 3, 0, 1)
        return out.reshape(-1, FEATURES)

    def _trunk(self, image: Planes, padded: bool) -> Array:
        valid = ~np.isnan(image[0])

        def layer(name: str, x: Array, floor: float = 0) -> Array:
            if padded:
                return self._layer(name, _framed(x), valid, floor)
            return self._layer(name, x, trim(valid, (len(valid) - len(x)) // 2 + 1), floor)

        x = layer("stem", np.ascontiguousarray(encode(image).transpose(1, 2, 0)))
        for block, shortcut in BLOCKS.items():
            y = layer(f"{block}c", layer(f"{block}b", layer(f"{block}a", x)), -np.inf)
            skip = layer(f"{block}s", x, -np.inf) if shortcut else x
            margin = (len(skip) - len(y)) // 2
            y += skip[margin : margin + y.shape[0], margin : margin + y.shape[1]]
            x = np.maximum(y, 0, out=y)
        return x


def _framed(x: Array) -> Array:
    out = np.zeros((x.shape[0] + 2, x.shape[1] + 2, x.shape[2]), np.float32)
    out[1:-1, 1:-1] = x
    return out
