"""Numba's decorators, with a cache that can never stop a job."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# NumPy's error model leaves out the division checks, which would stop loops from vectorising.
inline = njit(nogil=True, forceinline=True, error_model="numpy")


class _Cache(FunctionCache):
    """Compiles again where a file is damaged, and does without where none can be written."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the result for later runs."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's can be written
        compiled._cache = _Cache(function)
    return compiled
