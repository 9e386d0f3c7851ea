"""How glibc's allocator keeps memory. Other systems give large blocks back by themselves."""

import ctypes
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def keep_blocks() -> None:
    """Stop it handing each block's arrays back to the system, only to fault them in again."""
    _call("mallopt", M_MMAP_THRESHOLD, 32 << 20)
    _call("mallopt", M_TRIM_THRESHOLD, 256 << 20)
    _call("mallopt", M_ARENA_MAX, 1)


def give_back() -> None:
    """Return the gaps that a large task has left, which would add up over many."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
