"""Files that lie behind an address."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from cloudmask_core.errors import CloudmaskError

TIMEOUT = 30  # seconds of silence
SIGNATURE = re.compile(  # parameters of signed addresses, and keys
    r"(s[eprtv]|spr|sk[estv]|sk[ot]id|sig|signature|expires|policy|key-pair-id|x-(amz|goog)-[\w-]+"
    r"|\w*(token|api_?key|accesskeyid))=",
    re.IGNORECASE,
)


def address(source: object) -> str | None:
    """Return the HTTP address that a source is, or that GDAL's name for it holds."""
    text = str(source)
    if text.startswith("/vsicurl?"):
        text = unquote(text.rpartition("url=")[2])
    found = re.fullmatch(r"(?:/vsicurl(?:_streaming)?/)?(https?://.+)", text, re.IGNORECASE)
    return found[1] if found else None


def name_of(source: str | PathLike[str]) -> str:
    """Return a file's name. An address loses its query, which may be a key."""
    url = address(source)
    path = unquote(urlsplit(url).path) if url else str(source)
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def shown(source: str) -> str:
    """Return a path as it is, and an address without its login and query."""
    if not (url := address(source)):
        return source
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def identity(source: str) -> str:
    """As `shown`, but with the parts of the query that a new signature would leave alone."""
    query = urlsplit(address(source) or "").query.split("&")
    return "?".join([shown(source), *(p for p in query if p and not SIGNATURE.match(p))])


@contextmanager
def _request(url: str, **headers: str) -> Iterator[Any]:
    from http.client import HTTPException  # noqa: PLC0415 - slow to load, and seldom needed
    from urllib.request import Request, urlopen  # noqa: PLC0415

    try:
        request = Request(_escaped(url), headers=headers)
        with urlopen(request, timeout=TIMEOUT) as answer:  # nosec B310: `address` allows only HTTP
            yield answer
    except (OSError, HTTPException, ValueError) as error:
        closed = getattr(error, "code", None) in (401, 403, 409)
        raise CloudmaskError(
            f"Cannot fetch {shown(url)} ({error})"
            + (": it may need a signed address." if closed else ".")
        ) from error


def _escaped(url: str) -> str:
    return quote(url, safe="%/:=&?~#+!$,;'@()*[]")


def fetch(url: str, limit: int) -> bytes:
    """Return the first `limit` bytes at an address."""
    with _request(url) as answer:
        return bytes(answer.read(limit))


def serves_ranges(url: str) -> bool:
    """Whether a server gives parts of a file, as GDAL would like."""
    with _request(url, Range="bytes=0-0") as answer:
        return bool(answer.status == 206)


def gdal_name(url: str, ranges: bool) -> str:
    """Return the name by which GDAL reads an address."""
    if not ranges and "?" in url:
        # GDAL would add .ovr to the query, find this same file, and go on so for ever.
        raise CloudmaskError(
            f"The server of {shown(url)} sends only whole files: download it first."
        )
    if not ranges:
        return f"/vsicurl_streaming/{_escaped(url)}"
    return f"/vsicurl?max_retry=3&retry_delay=1&empty_dir=yes&url={quote(_escaped(url), safe='')}"
