"""Arguments that may be one value or several."""

import os
from collections.abc import Sequence
from typing import Any

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError


def listed(given: Any) -> list[Any]:
    """Return a list, whether given one value or a sequence of them."""
    return [given] if given is None or isinstance(given, str | os.PathLike) else list(given)


def one_each(given: Any, things: Sequence[Any], option: str, noun: str) -> list[Any]:
    """Return a value for each of `things`, given one for all or one each."""
    values = listed(given)
    if len(values) not in (1, len(things)):
        raise CloudmaskError(
            f"Give {spell(option)} once, or once for each of the {len(things)} {noun}."
        )
    return values * (len(things) // len(values))
