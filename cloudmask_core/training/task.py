"""What every classifier is fitted to."""

from collections.abc import Callable
from dataclasses import dataclass

from cloudmask_core.arrays import Array


@dataclass(frozen=True)
class Task:
    """`samples` are (pixels, planes), `labels` run from 0 to `classes` - 1, `weights` average 1.

    A class may be absent from the labels.
    """

    samples: Array
    labels: Array
    weights: Array
    classes: int
    rounds: int
    seed: int
    threads: int
    progress: Callable[[float], None]
