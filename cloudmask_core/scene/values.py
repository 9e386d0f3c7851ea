"""Digital numbers as stored, with every form of nodata turned into 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.raster.files import reading

THEIA_NODATA = -10_000


def read_values(
    dataset: Any, indexes: Sequence[int], window: Window, zero_is_valid: bool, step: int = 1
) -> Array:
    """Read bands (bands, rows, columns), keeping every `step`th pixel.

    A zero is nodata, unless the format says otherwise, or the file marks nodata in another way and
    other bands have a value there. A valid zero becomes the smallest value above it.
    """
    shape = (len(indexes), -(-window.height // step), -(-window.width // step))
    with reading(dataset.name):
        values: Array = dataset.read(indexes, window=window, out_shape=shape)
        masked = MaskFlags.per_dataset in dataset.mask_flag_enums[indexes[0] - 1]
        hidden = masked and dataset.read_masks(indexes, window=window, out_shape=shape) == 0
    nodata = THEIA_NODATA if zero_is_valid else dataset.nodatavals[indexes[0] - 1]
    floating = values.dtype.kind == "f"
    if nodata or masked or floating:
        missing = ~np.isfinite(values) | (values == (nodata or 0)) & bool(nodata) | hidden
        values[missing] = 0
        if nodata or masked:
            valid_zero = (values == 0) & ~missing & (zero_is_valid | values.any(axis=0))
            values[valid_zero] = 1e-6 if floating else 1
    return values


def eroded(flags: Array) -> Array:
    """Keep the flags whose eight neighbours are set too, or lie outside."""
    padded = np.pad(flags, 1, constant_values=True)
    rows = padded[:-2] & padded[1:-1] & padded[2:]
    inner: Array = rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]
    return inner
