"""Numba's decorators, with a cache that can never stop a job.

In kernels, loops compile many times faster than whole-array methods or a copy into a slice.
Those of a first `predict` also make no arrays and call no `min` or `max`: each is compiled too.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# NumPy's error model leaves out the division checks, which would stop loops from vectorising.
inline = njit(nogil=True, forceinline=True, error_model="numpy")


class _Unrefreshed:
    """A target context that is not brought up to date. Compiling does that for itself."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return (lambda: None) if name == "refresh" else getattr(self._context, name)


class _Cache(FunctionCache):
    """Compiles again where a file is damaged, and does without where none can be written."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load all that it needs to compile, which is a fifth of a short job."""
        rtsys.initialize(context)
        try:
            return super().load_overload(signature, _Unrefreshed(context))
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the result for later runs."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's can be written
        compiled._cache = _Cache(function)
    return compiled
