"""The ResNet in torch, and the program that `resnet.fit_resnet` runs to train it."""

import base64
import io
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from llvmlite import binding
from torch import nn
from torch.nn import functional

from cloudmask_core.arrays import Array
from cloudmask_core.features.recipe import PATCH
from cloudmask_core.models import resnet
from cloudmask_core.models.resnet import BLOCKS, FEATURES, POOL, POOLED, WIDTH

STEPS_A_ROUND, STEPS_IF_RESUMED = 5, 2
KEPT = ("stem", "block1", "block2")  # the layers that a trunk which is trained already keeps
BATCHES = {"dense": (12, 40), "patch": (256, PATCH)}  # crops in a step, and their side
RATE, DECAY = 4e-3, 0.05
GENTLY = 0.01  # the share of the rate at which a trunk that is trained already goes on


class Trunk(nn.Module):
    """The paper's layers, up to the pooled map."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.layers = nn.ModuleDict(
            {
                name: nn.Sequential(nn.Conv2d(inputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs))
                for name, (inputs, outputs) in resnet.layer_shapes(bands).items()
            }
        )
        for block in BLOCKS:  # each block starts as its shortcut, which trains faster
            nn.init.zeros_(self.layers[f"{block}c"][1].weight)

    def forward(self, inputs: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
        """Return (crops, `WIDTH`, rows - 2, columns - 2)."""
        whole = bool(valid.all())

        def active(x: torch.Tensor) -> torch.Tensor:
            return torch.relu_(x) if whole else torch.relu_(x) * valid.to(x.dtype)

        x = active(self.layers["stem"](inputs))
        for block, shortcut in BLOCKS.items():
            first, second, third = (self.layers[f"{block}{part}"] for part in "abc")
            skip = self.layers[f"{block}s"](x) if shortcut else x
            x = active(third(active(second(active(first(x))))) + skip)
        return functional.avg_pool2d(x, POOL, 1)

    def resume(self, arrays: Mapping[str, Any]) -> None:
        """Take exported weights. They hold the batch norm, so ours is left to do nothing."""
        for name, (convolution, norm) in self.eval().layers.items():
            weight, bias = (
                torch.from_numpy(arrays[f"{name}.{part}"]) for part in ("weight", "bias")
            )
            convolution.load_state_dict({"weight": weight.permute(3, 2, 0, 1), "bias": bias})
            norm.reset_parameters()
            self.layers[name].requires_grad_(not name.startswith(KEPT))

    def export(self) -> dict[str, Array]:
        """Return the same function as plain arrays, with the batch norm folded in."""
        arrays = {}
        for name, pair in self.eval().layers.items():
            fused = nn.utils.fuse_conv_bn_eval(*pair)
            arrays[f"{name}.weight"] = _array(fused.weight.permute(2, 3, 1, 0))
            arrays[f"{name}.bias"] = _array(fused.bias)
        return arrays


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself, which is then faster than float32."""
    return bool(binding.get_host_cpu_features().get("avx512bf16"))


def _array(tensor: torch.Tensor) -> Array:
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def _batches(task: Mapping[str, Any]) -> Iterator[tuple[Array, Array, Array]]:
    """Yield crops around labels drawn by weight, with the class and weight of each inner pixel."""
    images, (count, side) = task["images"], BATCHES[task["form"]]
    count //= 2 if "stem.weight" in task else 1  # little but the last layer has to learn then
    rng, margin = np.random.default_rng(task["seed"]), PATCH // 2
    labels = np.zeros((len(images), *images.shape[2:]), np.uint8)
    weights = np.zeros(labels.shape, np.float32)
    where = tuple(task["samples"].T)
    labels[where], weights[where] = task["labels"], task["weights"]
    edges = np.cumsum(task["weights"], dtype=float)
    while True:
        image, *place = task["samples"][np.searchsorted(edges, rng.random(count) * edges[-1])].T
        corner = np.array(place) - rng.integers(margin, side - margin, (2, count))
        rows, columns = corner.clip(0, images.shape[2] - side)[..., None] + np.arange(side)
        rows = np.where(rng.random((count, 1)) < 0.5, rows, rows[:, ::-1])  # shadows fall west
        crop = image[:, None, None], rows[:, :, None], columns[:, None]
        # Scenes differ in light and haze, and the labelled ones are few.
        gain = np.exp(
            rng.normal(0, 0.15, (count, 1)) + rng.normal(0, 0.02, (count, images.shape[1]))
        )
        haze = rng.normal(0, 0.015, (count, 1, 1, 1))
        light = images[crop[0], :, crop[1], crop[2]] * gain[:, None, None] + haze
        inner = np.s_[:, margin:-margin, margin:-margin]
        pixel_weights = weights[crop][inner]
        pixel_weights /= count * np.maximum(pixel_weights.sum(axis=(1, 2), keepdims=True), 1e-9)
        yield light.astype(np.float32), labels[crop][inner].astype(np.int64), pixel_weights


def train(task: Mapping[str, Any]) -> dict[str, Array]:
    """Return the trunk's arrays and the head's, printing progress on the way."""
    torch.manual_seed(task["seed"])
    torch.set_num_threads(task["threads"])
    torch.set_flush_denormal(True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    halved = device == "cpu" and has_bfloat16()
    trunk, head = Trunk(task["images"].shape[1]), nn.Conv2d(WIDTH, task["classes"], POOLED)
    if resumed := "stem.weight" in task:
        trunk.resume(task)
    both = nn.ModuleList([trunk, head]).to(device, memory_format=torch.channels_last)
    steps = (STEPS_IF_RESUMED if resumed else STEPS_A_ROUND) * task["rounds"]
    optimiser = torch.optim.AdamW(
        [{"params": part.parameters()} for part in both], RATE, weight_decay=DECAY
    )
    for step, (light, labels, pixel_weights) in zip(range(steps), _batches(task), strict=False):
        rate = RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        for group, share in zip(optimiser.param_groups, (GENTLY if resumed else 1, 1), strict=True):
            group["lr"] = rate * share
        arrays = resnet.encode(light), ~np.isnan(light[..., :1]), labels, pixel_weights
        inputs, valid, truth, weights = (torch.from_numpy(array).to(device) for array in arrays)
        with torch.autocast(device, enabled=halved):
            logits = head(trunk(inputs.permute(0, 3, 1, 2), valid.permute(0, 3, 1, 2)))
        losses = functional.cross_entropy(
            logits.float(), truth, reduction="none", label_smoothing=0.02
        )
        optimiser.zero_grad()
        (losses * weights).sum().backward()
        optimiser.step()
        print("done", (step + 1) / steps, flush=True)
    weight = _array(head.weight.reshape(-1, FEATURES).T)
    return trunk.export() | {"head.weight": weight, "head.bias": _array(head.bias)}


if __name__ == "__main__":
    stored = np.load(io.BytesIO(sys.stdin.buffer.read()))
    made: dict[str, Any] = train({name: a if a.ndim else a.item() for name, a in stored.items()})
    np.savez(result := io.BytesIO(), **made)
    print("weights", base64.b64encode(result.getvalue()).decode())
