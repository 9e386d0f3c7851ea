"""Names for the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Plane = Array  # float32 (rows, columns), NaN for nodata
Planes = Array  # float32 (planes, rows, columns), NaN for nodata


def coerce(holder: Any, dtypes: str) -> None:
    """Give each field of a frozen dataclass the type and layout that its kernels expect."""
    for (name, values), dtype in zip(vars(holder).items(), dtypes.split(), strict=True):
        object.__setattr__(holder, name, np.asarray(values).astype(dtype, "C", casting="same_kind"))
