"""Fine-tuning a whole VGG on labelled photos. Needs torch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.stream import Progress
from cloudmask_core.sky.tensors import FAST_BFLOAT16, as_input

BATCH = 16
RATE, MOMENTUM = 1e-3, 0.9
MAX_GRADIENT = 10.0  # VGG has no batch norm, and one wild step can kill its units


def fine_tune(
    network: Any,
    read: Callable[[int], Array],
    labels: Array,
    epochs: int,
    seed: int,
    progress: Progress,
) -> None:
    """Give `network` a new last layer and train all of it. `read` gives a photo's pixels."""
    device, rng = "cuda" if torch.cuda.is_available() else "cpu", np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(labels)) for _ in range(epochs)])
    batches = np.array_split(order, -(-len(order) // BATCH))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network.classifier[-1] = torch.nn.Linear(4096, int(labels.max()) + 1)
        network.to(device, memory_format=torch.channels_last).train()
        optimiser = torch.optim.SGD(network.parameters(), RATE, MOMENTUM, fused=True)
        for step, batch in enumerate(batches):
            done = (step + 1) / len(batches)
            optimiser.param_groups[0]["lr"] = RATE * min(10 * done, 1 - step / len(batches))
            photos = np.stack([read(index)[:, :: rng.choice((1, -1))] for index in batch])
            with torch.autocast("cpu", enabled=FAST_BFLOAT16):
                scores = network(as_input(photos).to(device)).float()
            loss = torch.nn.functional.cross_entropy(scores, torch.tensor(labels[batch]).to(device))
            if not loss.isfinite():
                raise CloudmaskError("Fine-tuning diverged: check the file of weights.")
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT)
            optimiser.step()
            progress(done)
    network.to("cpu").eval()
