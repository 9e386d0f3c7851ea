"""How a photo becomes a row of numbers."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import check_choice, check_range, spell
from cloudmask_core.errors import CloudmaskError, check_deep
from cloudmask_core.options import BACKBONES, DESCRIPTORS, SCALINGS

CHANNELS = {
    "vgg16": (64, 64, 128, 128, *[256] * 3, *[512] * 6),
    "vgg19": (64, 64, 128, 128, *[256] * 4, *[512] * 8),
}
DINOV2_LENGTH = 2304
PARTS = (1, 2, 4, 8, 16, 32, 64)  # what splits every layer evenly


@dataclass(frozen=True)
class Descriptor:
    """`layers` are VGG's convolutions, from 1, and `weights` are those of all up to the last."""

    name: str
    backbone: str
    layers: tuple[int, ...]
    parts: int
    scaling: str
    weights: Mapping[str, Array] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        check_choice("descriptor", str(self.name), DESCRIPTORS)
        check_choice("backbone", str(self.backbone), BACKBONES)
        check_choice("scaling", str(self.scaling), SCALINGS)
        check_choice("parts", repr(self.parts), tuple(map(str, PARTS)))
        if not self.layers or self.layers != tuple(sorted(set(map(int, self.layers)))):
            raise CloudmaskError(
                f"{spell('layers')} takes the numbers of convolutions, such as 4 or 3,4."
            )
        for layer in self.layers:
            check_range("layers", layer, 1, len(CHANNELS[self.backbone]))

    @property
    def uses_vgg(self) -> bool:
        """Whether part of it is DLBP or TDLBP."""
        return "dlbp" in self.name

    @property
    def uses_dinov2(self) -> bool:
        """Whether part of it is DINOv2's. The rest are histograms."""
        return "dinov2" in self.name

    @property
    def length(self) -> int:
        """The number of values for a photo."""
        histograms = len(self.layers) if self.uses_vgg else self.name == "lbp"
        return DINOV2_LENGTH * self.uses_dinov2 + (
            histograms and histograms * slow_module("lbp").LENGTH
        )

    def check_weights(self) -> None:
        """Raise ValueError unless the weights are those that the layers need."""
        channels = 3, *CHANNELS[self.backbone]
        shapes: dict[str, tuple[int, ...]] = {}
        for n in range(1, self.layers[-1] + 1 if self.uses_vgg else 0):
            shapes[f"conv{n}.weight"] = channels[n], channels[n - 1], 3, 3
            shapes[f"conv{n}.bias"] = (channels[n],)
        if shapes != {name: array.shape for name, array in self.weights.items()} or not all(
            a.dtype == np.float32 and np.isfinite(a).all() for a in self.weights.values()
        ):
            raise ValueError("its VGG weights are not well formed")

    def check_installed(self) -> None:
        """Say how to get the libraries that it needs."""
        if self.uses_vgg:
            check_deep(f"The descriptor {self.name}", "torchvision")

    @contextmanager
    def running(self) -> Iterator[Callable[[Array], Array]]:
        """Give the function of a photo's pixels. It keeps to one thread, and many may call it."""
        self.check_installed()
        steps: list[Callable[[Array], Array]] = []
        with ExitStack() as stack:
            if self.name == "lbp":
                steps.append(
                    lambda p: self._pooled(np.asarray(Image.fromarray(p).convert("L"))[None])
                )
            if self.uses_dinov2:
                steps.append(slow_module("dinov2").load())
            if self.uses_vgg:
                stack.enter_context(slow_module("tensors").torch_threads(1))
                trunk = slow_module("vgg").Trunk(self.backbone, self.weights)
                steps.append(lambda pixels: self._of_layers(trunk.activations(pixels, self.layers)))
            yield lambda pixels: np.concatenate([step(pixels) for step in steps])

    def _of_layers(self, layers: list[Any]) -> Array:
        sums = (slow_module("vgg").part_sums(maps, self.parts) for maps in layers)
        return np.concatenate([self._pooled(each) for each in sums])

    def _pooled(self, maps: Array) -> Array:
        lbp = slow_module("lbp")
        return np.asarray(lbp.pooled(lbp.histograms(maps), "tdlbp" in self.name, self.scaling))


def slow_module(name: str) -> Any:
    """Load a module that is slow to load only when it is used."""
    return import_module(f"cloudmask_core.sky.{name}")
