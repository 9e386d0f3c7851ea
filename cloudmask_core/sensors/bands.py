"""Band names, as people and archives spell them."""

import re
from collections.abc import Iterable, Sized

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sensors.missions import NARROW_NIR, QUALITY_LEGENDS, ROLE_NAMES, ROLES, SCL

_COMMON_NAMES = {name: role for role, names in ROLE_NAMES.items() for name in names.split()}
_NUMBERED = {
    spelling: band
    for band in ROLES
    for spelling in (band.lower(), "b" + band[1:].lstrip("0").lower())
} | {"b08a": NARROW_NIR}
# Words that make a name that of a band's quality flags or angles, or of a mask of cirrus.
_ABOUT_A_BAND = {
    "msk",
    "detfoo",
    "qualit",
    "zenith",
    "azimuth",
    "footprint",
    "defective",
    "lost",
    "degraded",
    "saturated",
    "nodata",
    "crosstalk",
}
_NO_BANDS = re.compile(r"-|aot|wvp|tci.*|msk.*|qa\d\d|(cld|snw)prb|alpha|datamask", re.IGNORECASE)
_FLAGS = {"mask", "flag", "qa", "qa60", "classi", "cloud", "clouds", "prob", "probability", "scl"}


def band_in(text: str | None) -> str | None:
    """Return the one band that a description or a file name names, if there is just one."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"red[ _-]edge[ _-]?", "rededge", (text or "").lower()))
    if _ABOUT_A_BAND.intersection(words):
        return None
    flagged = _FLAGS.intersection(words) and "cirrus" in words
    for spellings in (_NUMBERED, {} if flagged else _COMMON_NAMES):
        if found := {spellings[word] for word in words if word in spellings}:
            return found.pop() if len(found) == 1 else None
    return None


def band_or_quality(text: str | None) -> str | None:
    """As `band_in`, but a product's own mask counts too."""
    words = (text or "").upper().replace("SCENE_CLASSIFICATION", SCL)
    found = re.search(f"(?<![A-Z])({'|'.join(QUALITY_LEGENDS)})(?![A-Z])", words)
    return found[1] if found else band_in(text)


def split_names(names: str | Iterable[str]) -> list[str]:
    """Return the words of a user's list."""
    return re.findall(r"[^\s,;+]+", names) if isinstance(names, str) else list(map(str, names))


def parse_bands(names: str | Iterable[str], option: str, gaps: bool = False) -> list[str]:
    """Return standard names for a user's list. With `gaps`, masks count, and the rest are empty."""
    bands = []
    for word in split_names(names):
        spelt = f"B{word}" if word[0].isdigit() else word
        band = (band_or_quality if gaps else band_in)(spelt) or ""
        if not band and not (gaps and _NO_BANDS.fullmatch(word)):
            raise CloudmaskError(
                f"{spell(option)} names '{word}', which is none of {', '.join(ROLES)}."
                + " A - skips a band." * gaps
            )
        if band and band in bands:
            raise CloudmaskError(f"{spell(option)} names {band} twice.")
        bands.append(band)
    if not set(bands) & set(ROLES):
        raise CloudmaskError(f"{spell(option)} names no band.")
    return bands


def check_count(scene: str, count: int, names: Sized) -> None:
    """Refuse a list of names that is not as long as the scene has bands."""
    if len(names) != count:
        raise CloudmaskError(f"{scene} has {count} bands, but {spell('bands')} names {len(names)}.")
