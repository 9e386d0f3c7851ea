"""What the two pretrained networks share. Needs torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from cloudmask_core.arrays import Array

MEAN, SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
# Where the processor has them, 16-bit products are about three times as fast; elsewhere, slower.
FAST_BFLOAT16: bool = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def as_input(photos: Array) -> Any:
    """Return RGB bytes (photos, rows, columns, 3) as ImageNet's networks expect them."""
    return ((torch.tensor(photos) / 255 - MEAN) / SPREAD).permute(0, 3, 1, 2)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set torch's threads for a while."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
