"""What running VGG and fine-tuning it share. Needs torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from cloudmask_core.arrays import Array
from cloudmask_core.sky.photos import standardised
from cloudmask_core.training.resnet_torch import has_bfloat16

# Where the processor has them, 16-bit products are about three times as fast; elsewhere, slower.
FAST_BFLOAT16: bool = has_bfloat16()


def as_input(photos: Array) -> Any:
    """Return RGB bytes (photos, rows, columns, 3) as ImageNet's networks expect them."""
    return torch.from_numpy(standardised(photos)).permute(0, 3, 1, 2)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set torch's threads for a while."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
