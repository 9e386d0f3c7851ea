"""Names for the arrays that pass between layers."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Plane = Array  # float32 (rows, columns), NaN for nodata
Planes = Array  # float32 (planes, rows, columns), NaN for nodata
