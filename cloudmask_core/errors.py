"""The one error that a user is meant to read."""

import sys
from importlib.util import find_spec


class CloudmaskError(Exception):
    """A fault in the input or the surroundings. The message names the cause and the cure."""


class OffsetUnknownError(CloudmaskError):
    """Neither metadata nor pixels settle whether a scene's values carry the +1000 offset."""

    def __init__(self, scene: str, overcast: bool) -> None:
        super().__init__(
            f"Cannot tell whether the values of {scene} carry the +1000 offset: "
            "give --offset -1000 "
            "for ESA's or Planetary Computer's files of baseline 04.00 or later, or --offset 0 for "
            "older files and those from Earth Engine, Sentinel Hub or Earth Search."
        )
        self.overcast = overcast


def check_choice(option: str, value: str | None, allowed: tuple[str, ...]) -> None:
    """Refuse a word that is not allowed; None stands for an option that was not given."""
    if value is not None and value not in allowed:
        raise CloudmaskError(f"{option} must be one of {', '.join(allowed)}, not '{value}'.")


def check_range(option: str, value: float | None, lowest: float, highest: float) -> None:
    """Refuse a number outside its limits; None stands for an option that was not given."""
    if value is not None and not lowest <= value <= highest:
        raise CloudmaskError(f"{option} must be between {lowest:g} and {highest:g}, not {value:g}.")


def check_deep(purpose: str, *more: str) -> None:
    """Say how to get torch, and `more` of the deep extra's packages, if one is missing."""
    if missing := [name for name in ("torch", *more) if find_spec(name) is None]:
        raise CloudmaskError(
            f"{purpose} needs {missing[0]}: in QGIS, run Set up Cloudmask with deep learning "
            "ticked; elsewhere, install cloudmask-core[deep]."
        )


def explain(error: Exception) -> str:
    """Return an error as a user should read it."""
    if isinstance(error, ModuleNotFoundError):
        return (
            f"{sys.executable} lacks the package {error.name}: in QGIS, run Set up Cloudmask; "
            "elsewhere, install cloudmask-core into it."
        )
    if isinstance(error, MemoryError):
        return "Out of memory: try fewer --threads."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    known = isinstance(error, CloudmaskError | OSError)
    return str(error) if known else f"Unexpected {type(error).__name__}: {error}"
