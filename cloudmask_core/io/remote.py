"""Files that lie behind an address."""

import base64
import re
import time
from collections.abc import Callable
from os import PathLike
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from cloudmask_core.errors import CloudmaskError, without_secrets

TIMEOUT = 30  # seconds of silence
PAUSES = (0.5, 1, 2)  # seconds before each further try
PASSING = (408, 429, 500, 502, 503, 504)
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


def is_remote(name: str) -> bool:
    """Whether GDAL reads this name over a network."""
    return bool(re.search(r"^https?:|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)", name, re.I))


def name_of(source: str | PathLike[str]) -> str:
    """Return a file's name. An address loses its query, which may be a key."""
    url = address(source)
    path = unquote(urlsplit(url).path) if url else str(source)
    path = path.partition("?")[0] if is_remote(path) else path
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def shown(source: str) -> str:
    """Return a path as it is, and an address without its login and query."""
    if not (url := address(source)):
        return without_secrets(source) if is_remote(source) else source
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def identity(source: str) -> str:
    """As `shown`, but with the parts of the query that a new signature would leave alone."""
    query = urlsplit(address(source) or "").query.split("&")
    return "?".join([shown(source), *(p for p in query if p and not SIGNATURE.match(p))])


def _request[T](url: str, take: Callable[[Any], T], **headers: str) -> T:
    """Return what `take` makes of the answer, trying again after a fault that may pass."""
    from http.client import HTTPException  # noqa: PLC0415 - slow to load, and seldom needed
    from urllib.request import Request, urlopen  # noqa: PLC0415

    pauses = list(PAUSES)
    while True:
        try:
            login, _, host = (parts := urlsplit(url)).netloc.rpartition("@")
            request = Request(_escaped(parts._replace(netloc=host).geturl()), headers=headers)
            if login:
                key = base64.b64encode(unquote(login).encode()).decode()
                request.add_unredirected_header("Authorization", f"Basic {key}")
            with urlopen(request, timeout=TIMEOUT) as answer:  # nosec B310: `address` allows only HTTP
                return take(answer)
        except (OSError, HTTPException, ValueError) as error:
            status, cause = getattr(error, "code", None), getattr(error, "reason", error)
            broken = isinstance(cause, ConnectionError | TimeoutError | HTTPException)
            if (
                not pauses
                or isinstance(cause, ConnectionRefusedError)
                or not (broken or status in PASSING)
            ):
                closed = ": it may need a login or a signed address" * (status in (401, 403, 409))
                raise CloudmaskError(f"Cannot fetch {shown(url)} ({error}){closed}.") from None
            time.sleep(pauses.pop(0))


def _escaped(url: str) -> str:
    return quote(url, safe="%/:=&?~#+!$,;'@()*[]")


def fetch(url: str, limit: int) -> bytes:
    """Return the first `limit` bytes at an address."""

    def take(answer: Any) -> bytes:
        content = bytes(answer.read(limit))
        if answer.length and len(content) < limit:
            raise ConnectionError("the answer was cut short")
        return content

    return _request(url, take)


def serves_ranges(url: str) -> bool:
    """Whether a server gives parts of a file, as GDAL would like."""
    return _request(url, lambda answer: answer.status == 206, Range="bytes=0-0")


def gdal_name(url: str, ranges: bool) -> str:
    """Return the name by which GDAL reads an address."""
    if not ranges and "?" in url:
        # GDAL would add .ovr to the query, find this same file, and go on so for ever.
        raise CloudmaskError(
            f"The server of {shown(url)} sends only whole files: download it first."
        )
    if not ranges:
        return f"/vsicurl_streaming/{_escaped(url)}"
    return f"/vsicurl?empty_dir=yes&url={quote(_escaped(url), safe='')}"
