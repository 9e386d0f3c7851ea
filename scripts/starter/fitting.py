"""Training the U-Net, on a GPU if there is one. Of the product it needs only `fractal`."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils import data

from scripts.starter.compose import Composer
from scripts.starter.network import OUTPUTS, WIDTHS, UNet
from scripts.starter.patches import SIDE, Dice
from scripts.starter.planes import BLUE, CIRRUS, CLOUD, FAINT, SCL, SWIR1, SWIR2

log = logging.getLogger(__name__)

BATCHES = {"cpu": 10, "cuda": 48}
REUSE = {"cpu": 4, "cuda": 8}  # how often a patch is learnt from: making one is slow too
POOL, FRESH = 3_600, 24  # the patches that are kept, and those that are replaced at a time
RATE, LATER_RATE = 5e-3, 2.5e-3
LOSS_WEIGHTS = (1.0, 1.3, 0.15, 0.3, 0.25)
PLANES = SCL + 1 + FAINT + 1 + 1  # the inputs, the targets, and whether it is L2A


class _Patches(data.IterableDataset):
    def __init__(self, composer: Composer, seed: int) -> None:
        self.composer, self.seed = composer, seed

    def __iter__(self) -> Iterator[torch.Tensor]:
        worker = data.get_worker_info()
        dice = Dice(100 * self.seed + (worker.id if worker else 0))
        while True:
            batch = np.empty((FRESH, PLANES, SIDE, SIDE), np.float16)
            for planes in batch:
                planes[: SCL + 1], planes[SCL + 1 : -1], level = self.composer.patch(dice)
                planes[-1] = level == "l2a"
            yield torch.from_numpy(batch)


def as_users_have_it(patches: torch.Tensor, some: Any = ...) -> tuple[torch.Tensor, ...]:
    """Clip some patches, and hide bands and levels.

    Return the image and the levels, and the targets and weights of `some` pixels.
    """
    count, device = len(patches), patches.device

    def draw() -> torch.Tensor:
        return torch.rand(count, 1, 1, 1, device=device)

    patches = torch.where(draw() < 0.5, patches, patches.flip(2))
    image, targets = patches[:, : SCL + 1].float(), patches[:, SCL + 1 : -1][some].float()
    band = torch.arange(SCL + 1, device=device)[:, None, None]
    four = draw() < 0.42
    hidden = (band == BLUE) & four & (draw() < 0.2)
    hidden = hidden | (band == CIRRUS) & (four | (draw() < 0.3)) | (band == SCL) & (draw() < 0.5)
    hidden = hidden | (band == SWIR1) & four | (band == SWIR2) & (four | (draw() < 0.1))
    l2a = patches[:, -1:, :1, :1] > 0
    levels = (l2a & (draw() < 0.5))[:, :, 0, 0]

    # A clip is the space between two pairs of lines: a rectangle, a strip, or a slanted field.
    x = torch.arange(SIDE, device=device) - SIDE / 2
    first = (draw() < 0.35) * draw() * torch.pi
    size, inside = 5 * (SIDE / 3) ** (draw() * 0.85), draw() < 2
    for angle in first, first + torch.pi / 2 + (first > 0) * (draw() - 0.5):
        along = x * angle.cos() + x[:, None] * angle.sin() - (draw() - 0.5) * 40
        inside = inside & (along.abs() < size * 3 ** (draw() - 0.5) / 2)
    valid = ~image[:, 1:2].isnan()
    kept = (valid & inside).sum((2, 3), keepdim=True)
    valid = valid & (inside | (draw() > 0.36) | (kept < 16))
    image = image.masked_fill_(hidden | ~valid, torch.nan)

    told = ~(image[:, CIRRUS].isnan() & image[:, SCL].isnan())[:, None][some]
    unasked = (band[:OUTPUTS] == CLOUD) & (targets[:, FAINT:] > 0.5) & ~told
    known = ~targets[:, :OUTPUTS].isnan() & valid[some] & ~unasked
    # A small clip counts for more than its pixels, though for less than a whole patch.
    weights = known * valid.float().mean((2, 3), keepdim=True).clamp(min=1e-3) ** -0.6
    return image, levels, targets[:, :OUTPUTS].nan_to_num(), weights


@torch.no_grad()
def _muon_step(momenta: Mapping[torch.Tensor, torch.Tensor], rate: torch.Tensor) -> None:
    """Step along each kernel's momentum made orthogonal (Muon; Jordan and others, 2024).

    torch's own Muon takes only matrices, and works in bfloat16, which few CPUs do quickly.
    """
    for weight, momentum in momenta.items():
        x = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
        x = x / (x.norm() + 1e-12)
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(
                x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
        weight.sub_(rate * (0.1 * weight + 0.2 * max(x.shape) ** 0.5 * x.view(weight.shape)))


def _as_one_call(step: Callable[[], None]) -> Callable[[], None]:
    """Record a step as a CUDA graph: launching its small kernels would take longer than they do."""
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
        step()
    return graph.replay


def fit(
    composer: Composer,
    patches: int,
    seed: int,
    minutes: float = np.inf,
    start: Mapping[str, torch.Tensor] | None = None,
    widths: Sequence[int] = WIDTHS,
) -> UNet:
    """Train anew or from `start`, on so many `patches` or for so many `minutes`."""
    workers = max((os.cpu_count() or 1) // 2, 1)
    stream = iter(data.DataLoader(_Patches(composer, seed), None, num_workers=workers))
    gpu, began = torch.cuda.is_available(), time.monotonic()
    device = torch.device("cuda" if gpu else "cpu")
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    unet = UNet(widths).to(device, memory_format=torch.channels_last)
    if start:
        unet.load_state_dict(start)
    inner = {
        c.weight: torch.zeros_like(c.weight)
        for n, c in unet.convolutions.items()
        if n in unet.norms and n != "down"
    }
    others = [parameter for parameter in unet.parameters() if parameter not in inner]
    rate, filled = torch.zeros((), device=device), torch.zeros((), device=device)
    optimiser = torch.optim.AdamW(
        others, rate, (0.9, 0.99), weight_decay=0.01, fused=True, capturable=gpu
    )
    pool = torch.zeros(POOL, PLANES, SIDE, SIDE, dtype=torch.float16, device=device)
    importance, recent = torch.tensor([LOSS_WEIGHTS, [0] * OUTPUTS], device=device)
    made, batch = 0, BATCHES[device.type]

    def refill() -> None:
        nonlocal made
        fresh = next(stream)
        pool[made % POOL :][: len(fresh)] = fresh
        made += len(fresh)
        filled.fill_(min(made, POOL))

    def learn() -> None:
        chosen = (torch.rand(batch, device=device) * (filled - 0.01)).long()
        # Neighbours teach much the same, so a CPU learns from one pixel in four.
        row, column = torch.randint(2, (2,)).tolist()
        some = ... if gpu else np.s_[..., row::2, column::2]
        image, levels, targets, weights = as_users_have_it(pool[chosen], some)
        channels = unet.encode(image, levels)
        with torch.autocast("cuda", torch.bfloat16, enabled=gpu, cache_enabled=False):
            logits = unet(channels, some).float()
        losses = functional.binary_cross_entropy_with_logits(
            logits, targets, weights, reduction="none"
        )
        unet.zero_grad()
        ((losses := losses.mean((0, 2, 3))) @ importance).backward()
        nn.utils.clip_grad_norm_(unet.parameters(), 1.0)
        optimiser.step()
        _muon_step(inner, rate)
        recent.lerp_(losses.detach(), 0.005)

    for _ in range(8):
        refill()
    step = _as_one_call(learn) if gpu else learn
    for number in range(steps := patches // batch):
        if (done := max(number / steps, (time.monotonic() - began) / 60 / minutes)) >= 1:
            break
        rate.fill_((LATER_RATE if start else RATE) * min((number + 1) / 100, 1, 1.4 * (1 - done)))
        if (made - 8 * FRESH) * REUSE[device.type] < number * batch:
            refill()
        step()
        if number % 1000 == 999:
            log.info("Step %d: losses %s", number + 1, recent.cpu().numpy().round(4))
    return unet.cpu().eval()
