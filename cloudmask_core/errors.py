"""The one error that a user is meant to read."""

from __future__ import annotations

import re
import sys
from importlib.util import find_spec


def without_secrets(text: str) -> str:
    """Take the login and the query out of each address in a text, and make the text printable."""
    text = re.sub(r"(?i)(\b[a-z0-9+]{2,}:(?:[/\\]+))[^/\\\s]*@", r"\1", text)
    text = re.sub(r"(?i)(vsicurl)\?\S*", r"\1", text)
    # An address as users type it may have spaces before its query, and GDAL may give only its end.
    text = re.sub(r"\?[^\s?]*=\S*?(?=[.,:)'\"]*(\s|$))", "", text)
    text = re.sub(r"(?i)((?:https?|s3|gs|az|ftp):\S+?)\?\S*?(?=[.,:)'\"]*(\s|$))", r"\1", text)
    text = re.sub(r"(?i)\b(password|pwd)=\S+", r"\1=...", text)
    return text.encode(errors="backslashreplace").decode()


class CloudmaskError(Exception):
    """A fault in the input or the surroundings. The message names the cause and the cure."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class NoDataError(CloudmaskError):
    """A scene has no valid pixel."""


class OffsetUnknownError(CloudmaskError):
    """Nothing settles a scene's offset. `odds` are the log-odds for it, if they are known."""

    def __init__(self, message: str, overcast: bool = False, odds: float | None = None) -> None:
        super().__init__(message)
        self.overcast, self.odds = overcast, odds  # the first says that the scene is all white


def check_deep(purpose: str, *more: str) -> None:
    """Say how to get torch, and `more` of the deep extra's packages, if one is missing."""
    if missing := [name for name in ("torch", *more) if find_spec(name) is None]:
        raise CloudmaskError(
            f"{purpose} needs {missing[0]}: in QGIS, run Set up Cloudmask with deep learning "
            "ticked; elsewhere, install cloudmask-core[deep]."
        )


def explain(error: Exception) -> str:
    """Return an error as a user should read it."""
    return without_secrets(_in_words(error))


def _in_words(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"{sys.executable} lacks the package {error.name}: in QGIS, run Set up Cloudmask; "
            "elsewhere, install cloudmask-core into it."
        )
    if isinstance(error, MemoryError):
        return "Out of memory: try fewer threads."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    known = isinstance(error, CloudmaskError | OSError)
    return str(error) if known else f"Unexpected {type(error).__name__}: {error}"
