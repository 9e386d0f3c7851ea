"""The bundled U-Net in torch, with zero padding and batch norm. `export.py` writes its graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from scripts.starter.planes import BLUE, CIRRUS, FLOORS, SCL, SWIR1, SWIR2

WIDTHS = (16, 16, 32, 64, 96)  # at full size, and at each halving
OPTIONAL = (BLUE, CIRRUS, SWIR1, SWIR2, SCL)
INPUTS, OUTPUTS = 1 + len(FLOORS) + len(OPTIONAL) + 1, 5  # as `Network.encode` lays them out
GAIN = 4
RAISED = (0.65, 0.9)  # the encoded blue from which, and at which, no pixel counts as dark


def _mixing() -> torch.Tensor:
    """Training sees brightness and colour differences, which it learns from faster than bands."""
    mixing = np.diag([1, 1, 0.7, 3, 0.9, 0.6, 0.6, 0.6, 0.6, 1, 1, 1, 1, 0, 0]).astype("f4")
    mixing[1, 2], mixing[3, 2], mixing[4, 3] = -1, -3, -0.9
    return torch.from_numpy(mixing)


def survey_weights() -> torch.Tensor:
    """Return a convolution that gives minus blue, and whether the level or SCL says L2A."""
    weights = torch.zeros(2, INPUTS, 2, 2)
    weights[0, 0], weights[0, 1 + BLUE], weights[1, -2:] = -100, -0.25, 1
    return weights


class UNet(nn.Module):
    """Each level pools by the maximum, which finds the darkest ground under a veil.

    That a scene is L2A enters only at the coarsest level, and only in cells with no dark pixel:
    there it tells a veil from clear air. Elsewhere a file's name cannot change its mask.
    """

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        self.levels = len(widths) - 1
        self.convolutions, self.norms = nn.ModuleDict(), nn.ModuleDict()
        self.register_buffer("mixing", _mixing(), persistent=False)
        self.register_buffer("floors", torch.from_numpy(FLOORS)[:, None, None], persistent=False)
        self.register_buffer("optional", torch.tensor(OPTIONAL), persistent=False)
        self.register_buffer("survey", survey_weights(), persistent=False)
        fine = widths[0]
        self._add("stem", 1, INPUTS, fine, norm=False)
        self._add("down", 2, INPUTS, widths[1])
        for level, width in enumerate(widths[1:], 1):
            self._add(f"encode{level}", 3, widths[max(level - 1, 1)], width)
            if level > 1:
                self._add(f"expand{level}", 1, width, 2 * width)
                self._add(f"reduce{level}", 1, 2 * width, width)
            self._add(f"decode{level}", 3, width, widths[level - 1])
        self._add("surface", 1, 1, widths[-1], norm=False)
        self._add("fine", 1, fine, fine, norm=False)
        self._add("coarse", 1, fine, fine, norm=False)
        self._add("head", 1, fine, OUTPUTS, norm=False)

    def _add(self, name: str, size: int, inputs: int, outputs: int, norm: bool = True) -> None:
        stride, padding = (2, 0) if size == 2 else (1, size // 2)
        bias = not norm and name not in ("coarse", "surface")
        self.convolutions[name] = nn.Conv2d(inputs, outputs, size, stride, padding, bias=bias)
        if norm:
            self.norms[name] = nn.BatchNorm2d(outputs, momentum=0.02)

    def encode(self, image: torch.Tensor, levels: torch.Tensor) -> torch.Tensor:
        """Return the channels of reflectance (batch, planes, rows, columns) and who is L2A."""
        there = ~image.isnan()
        roots = image.nan_to_num().clamp_(min=0).div_(self.floors).add_(1).sqrt_().sqrt_()
        told = levels[:, :, None, None] & there[:, 1:2]
        flags = [there.index_select(1, self.optional), told]
        planes = [~there[:, 1:2], roots.sub_(1).mul_(GAIN), *flags]
        return torch.cat([x.permute(0, 2, 3, 1).float() for x in planes], 3).permute(0, 3, 1, 2)

    def forward(self, channels: torch.Tensor, some: Any = ...) -> torch.Tensor:
        """Return the logits, or `some`: those of every other row and column.

        Over nodata every activation is 0.
        """
        covered = [1 - channels[:, :1].contiguous()]
        for _ in range(self.levels):
            covered.append(functional.max_pool2d(covered[-1], 2))

        def layer(name: str, x: torch.Tensor) -> torch.Tensor:
            convolution = self.convolutions[name]
            weight = self.first_weight(name) if name in ("stem", "down") else convolution.weight
            x = functional.conv2d(
                x, weight, convolution.bias, convolution.stride, convolution.padding
            )
            return self.norms[name](x) if name in self.norms else x

        def blanked(x: torch.Tensor, level: int) -> torch.Tensor:
            return (x * covered[level].to(x.dtype)).relu_()

        def doubled(x: torch.Tensor, mode: str = "nearest") -> torch.Tensor:
            with torch.autocast(x.device.type, enabled=False):
                return functional.interpolate(x, scale_factor=2.0, mode=mode)

        def descend(x: torch.Tensor, level: int) -> torch.Tensor:
            x = layer(f"encode{level}", x)
            if level == self.levels:
                x = x + layer("surface", self._raised(channels))
            if level > 1:
                x = x + layer(f"reduce{level}", layer(f"expand{level}", x.relu()).relu())
            x = blanked(x, level)
            if level < self.levels:
                below = descend(functional.max_pool2d(x, 2), level + 1)
                x = x + doubled(below)
            return blanked(layer(f"decode{level}", x), level)

        coarse = layer("coarse", descend(blanked(layer("down", channels), 1), 1))
        if some is ...:
            coarse = doubled(coarse, "bilinear")
        else:  # the same, at a quarter of the cost
            down, across = (torch.tensor([1.0 - s.start, 3, s.start]) / 4 for s in some[1:])
            taps = down.outer(across).repeat(coarse.shape[1], 1, 1, 1)
            coarse = functional.conv2d(coarse, taps, padding=1, groups=len(taps))
        pixels = channels[some].contiguous(memory_format=torch.channels_last)
        return layer("head", (layer("fine", layer("stem", pixels).relu()) + coarse).relu())

    def _raised(self, channels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(channels.device.type, enabled=False):
            found = functional.conv2d(channels, self.survey, stride=2)
        cells = functional.max_pool2d(found, 1 << (self.levels - 1))
        raised = (-cells[:, :1] - RAISED[0]) / (RAISED[1] - RAISED[0])
        return raised.clamp(0, 1) * cells[:, 1:].clamp(0, 1)

    def first_weight(self, name: str) -> torch.Tensor:
        """Return the weights of a first layer for the channels as they are, not as mixed."""
        with torch.autocast(self.mixing.device.type, enabled=False):
            return torch.einsum("omyx,mc->ocyx", self.convolutions[name].weight, self.mixing)
