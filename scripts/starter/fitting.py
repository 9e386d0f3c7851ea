"""Training the small U-Net with torch. `Twin` computes what the product's graph does."""

import logging
from collections import deque
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from cloudmask_core.arrays import Planes
from cloudmask_core.features.network import Network
from cloudmask_core.models.unet import BANDS, FLOORS, OUTPUTS, unet
from cloudmask_core.training.resnet_torch import has_bfloat16
from scripts.starter.compose import Composer
from scripts.starter.corpus import CIRRUS, SWIR1, SWIR2
from scripts.starter.patches import Dice

log = logging.getLogger(__name__)

INPUTS = len(BANDS) + 3  # the bands, then whether each optional one is present
LAYERS = {  # each one's kernel size, inputs and outputs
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
BATCH = 8
POOL, FRESH = 600, 3  # making a patch costs half as much as learning from it, so each is reused
LOSS_WEIGHTS = (1.0, 0.8, 0.2, 0.25, 0.3)
PLAIN = ("stem", "decode0", "head")  # no batch norm at full size, where it would cost most

# Training sees brightness and colour differences, which it learns from faster than from bands.
_MIXING = np.eye(INPUTS, dtype=np.float32)
_MIXING[:4, :4] = np.diag([0.7, 3, 3, 0.9]) - np.diag([3, 3, 0.9], -1)
_MIXING[4:7, 4:7] *= 0.6
_CENTRE = np.array([1.3, 0, 0, 0.6, 0.2, 0.6, 0.5, 0.2, 0.5, 0.5], np.float32)


class Twin(nn.Module):
    """The network with zero padding, and with batch norm that `export` folds away."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions, self.norms = nn.ModuleDict(), nn.ModuleDict()
        for name, (size, inputs, outputs) in LAYERS.items():
            stride, padding = (2, 0) if size == 2 else (1, size // 2)
            self.convolutions[name] = nn.Conv2d(
                inputs, outputs, size, stride, padding, bias=name in PLAIN
            )
            if name not in PLAIN:
                self.norms[name] = nn.BatchNorm2d(outputs, momentum=0.02)

    def forward(self, inputs: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
        """Return logits for the output of `prepare`."""
        covered = [valid]
        for _ in range(4):
            covered.append(functional.max_pool2d(covered[-1], 2))

        def layer(name: str, x: torch.Tensor, level: int) -> torch.Tensor:
            x = self.convolutions[name](x)
            x = torch.relu_(self.norms[name](x) if name in self.norms else x)
            return (
                x if name == "decode0" or covered[level].all() else x * covered[level].to(x.dtype)
            )

        skips = [layer("stem", inputs, 0)]
        for level in range(1, 5):
            skips.append(layer(f"encode{level}", layer(f"down{level}", skips[-1], level), level))
        x = layer("decode4", skips[4], 4)
        for level in range(3, -1, -1):
            x = layer(
                f"decode{level}", functional.interpolate(x, scale_factor=2.0) + skips[level], level
            )
        return self.convolutions["head"](x)

    def export(self) -> Network:
        """Return the same function as plain arrays."""
        arrays = {}
        for name, convolution in self.convolutions.items():
            weight, bias = convolution.weight.detach().permute(2, 3, 1, 0), convolution.bias
            if name in self.norms:
                norm = self.norms[name]
                gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
                weight, bias = weight * gain, norm.bias - norm.running_mean * gain
            if name == "stem":
                bias = bias - torch.from_numpy(_CENTRE) @ weight[0, 0]
                weight = torch.from_numpy(_MIXING.T) @ weight
            arrays[f"{name}.weight"] = np.ascontiguousarray(weight.detach().numpy())
            arrays[f"{name}.bias"] = bias.detach().numpy().copy()
        return unet(arrays)


def prepare(images: list[Planes]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a batch's inputs and validity."""
    light = np.stack(images).transpose(0, 2, 3, 1).astype(np.float32)
    roots = np.sqrt(np.sqrt(1 + np.fmax(light, 0) / np.array(FLOORS, np.float32)))
    encoded = torch.from_numpy(np.concatenate([4 * roots - 4, ~np.isnan(light[..., 4:])], axis=-1))
    inputs = encoded @ torch.from_numpy(_MIXING.T) - torch.from_numpy(_CENTRE)
    valid = np.stack([~np.isnan(image[:1]) for image in images]).astype(np.float32)
    return inputs.permute(0, 3, 1, 2), torch.from_numpy(valid)


def hide_bands(image: Planes, dice: Dice, four_bands: float) -> Planes:
    """Drop optional bands as users' scenes lack them; all three with the chance `four_bands`."""
    if dice.chance(four_bands):
        image[CIRRUS:] = np.nan
    if dice.chance(0.5) or np.isnan(image[SWIR1]).all():
        image[CIRRUS] = np.nan
    if dice.chance(0.1):
        image[SWIR2] = np.nan
    return image


@torch.no_grad()
def _muon_step(momenta: Mapping[torch.Tensor, torch.Tensor], rate: float) -> None:
    """Step along each kernel's momentum made orthogonal (Muon; Jordan and others, 2024).

    torch's own Muon takes only matrices, and works in bfloat16, which few CPUs do quickly.
    """
    for weight, momentum in momenta.items():
        x = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
        x /= x.norm() + 1e-12
        for _ in range(5):
            gram = x @ x.T
            x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
        weight.mul_(1 - 0.1 * rate).sub_(x.view(weight.shape), alpha=0.2 * rate * x.shape[1] ** 0.5)


def fit(
    composer: Composer,
    steps: int,
    rate: float,
    seed: int,
    start: Mapping[str, torch.Tensor] | None = None,
) -> Twin:
    """Train from random weights or from `start`."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    dice, twin = Dice(seed), Twin().to(memory_format=torch.channels_last)
    if start:
        twin.load_state_dict(start)
    inner = {
        c.weight: torch.zeros_like(c.weight) for n, c in twin.convolutions.items() if n not in PLAIN
    }
    others = [parameter for parameter in twin.parameters() if parameter not in inner]
    optimiser = torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    weights, recent = torch.tensor(LOSS_WEIGHTS), torch.zeros(len(LOSS_WEIGHTS))
    pool: deque[tuple[Planes, Planes]] = deque(maxlen=POOL)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = pace = rate * min(
            (step + 1) / 100, 1, 1.5 * (1 - step / steps)
        )
        pool.extend(composer.patch(dice) for _ in range(FRESH if step else POOL // 4))
        patches = [pool[index] for index in dice.rng.integers(len(pool), size=BATCH)]
        patches = [(i[:, ::-1], t[:, ::-1]) if dice.chance(0.5) else (i, t) for i, t in patches]
        with torch.autocast("cpu", enabled=has_bfloat16()):
            logits = twin(*prepare([hide_bands(i.copy(), dice, 0.45) for i, _ in patches])).float()
        stacked = np.stack([targets.transpose(1, 2, 0) for _, targets in patches])
        targets = torch.from_numpy(stacked).permute(0, 3, 1, 2)
        known, targets = ~targets.isnan(), targets.nan_to_num()
        # The gradient of cross-entropy, written out: autograd's version takes a fifth of the step.
        errors = (torch.sigmoid(logits.detach()) - targets) * known
        twin.zero_grad()
        logits.backward(errors * (weights / errors[:, 0].numel())[:, None, None])
        nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
        optimiser.step()
        _muon_step(inner, pace)
        if step % 10 == 0:
            recent += errors.abs().mean((0, 2, 3)) / 50
        if step % 500 == 499:
            log.info("step %d of %d: mean errors %s", step + 1, steps, recent.numpy().round(4))
            recent.zero_()
    return twin.eval()
