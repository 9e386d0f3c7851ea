"""One photo as the networks take it, with the time and place of its EXIF."""

import math
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageOps, ImageStat, UnidentifiedImageError

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError

SIDE = 224
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's colours
FORMATS = ("JPEG", "PNG", "TIFF")
WHITES = (1, 255, 1023, 4095, 16383, 65535)  # a 16-bit file often holds a sensor's 12 or 14 bits
MAX_UNIT = 4  # values up to this are taken to have 1 for white
MAX_PIXELS = 178_000_000  # about where Pillow stops too
FAULTS = (OSError, ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)
BAD_EXIF = (*FAULTS, ArithmeticError, LookupError, TypeError)


@dataclass(frozen=True)
class Photo:
    """`pixels` is RGB bytes (SIDE, SIDE, 3); `time` is ISO 8601; `place` is east and north."""

    pixels: Array
    time: str | None
    place: tuple[float, float] | None


def read_photo(path: Path, circle: float = 0) -> Photo:
    """Read a photo upright. `circle` keeps a centred disc of this per cent of the shorter side."""
    try:
        try:
            file = Image.open(path, formats=FORMATS)
        except UnidentifiedImageError:  # GDAL reads more kinds of TIFF
            return Photo(np.asarray(_framed(_deep(path, Image.Exif()), circle)), None, None)
        with file:
            deep, exif = _is_deep(file), file.getexif()  # in this order: EXIF loads a PNG
            time, place = _time(exif), _place(exif)
            file.draft(None, (math.ceil(2 * SIDE * 100 / (circle or 100)),) * 2)
            image = ImageOps.exif_transpose(_deep(path, exif) if deep else file)
            return Photo(np.asarray(_framed(image, circle)), time, place)
    except FAULTS as error:
        raise CloudmaskError(getattr(error, "strerror", None) or str(error)) from error


def standardised(photos: Array) -> Array:
    """Return RGB bytes as ImageNet's networks expect them."""
    return np.asarray((photos / 255 - MEAN) / SPREAD, np.float32)


def _is_deep(file: Any) -> bool:
    return (
        file.mode[0] in "IF"
        or any(";16" in str(tile[3]) for tile in file.tile[:1])
        or (file.format == "TIFF" and max(file.tag_v2.get(ExifTags.Base.BitsPerSample, (8,))) > 8)
    )


def _deep(path: Path, exif: Image.Exif) -> Image.Image:
    """Pillow would keep only the high byte of each colour."""
    import rasterio  # noqa: PLC0415 - few photos need it

    try:
        reader = rasterio.open(path, driver="PNG" if path.suffix.lower() == ".png" else "GTiff")
    except OSError as error:
        raise ValueError("it is not a JPEG, PNG or TIFF photo") from error
    with reader:
        if reader.width * reader.height > MAX_PIXELS:
            raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
        bands = [np.nan_to_num(reader.read(band)) for band in reader.indexes[:4]]
    # Not the maximum, which a hot pixel or the sun would set.
    bright = max(np.percentile(band, 99.5) for band in bands[: 3 if len(bands) > 2 else 1])
    white = np.float32(next((w for w in WHITES if bright <= max(w, MAX_UNIT)), bright))
    planes = [(band * (255 / white)).round().clip(0, 255).astype(np.uint8) for band in bands]
    image = Image.fromarray(np.dstack(planes) if planes[1:] else planes[0])
    image.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
    return image


def _framed(image: Image.Image, circle: float) -> Image.Image:
    """What is transparent or outside the circle gets the mean colour, which adds no texture."""
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if circle:
        radius, x, y = min(image.size) * circle / 200, image.width / 2, image.height / 2
        box = x - radius, y - radius, x + radius, y + radius
        image = image.convert("RGBA").crop(box)
    image = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=3)
    if image.mode == "RGB":
        return image
    shown = image.getchannel("A")
    if circle:
        disc = Image.new("L", image.size)
        ImageDraw.Draw(disc).ellipse((0, 0, SIDE - 1, SIDE - 1), 255)
        shown = Image.composite(shown, disc, disc)
    if not shown.getbbox():
        raise ValueError("it is wholly transparent")
    mean = tuple(round(value) for value in ImageStat.Stat(image, shown).mean[:3])
    return Image.composite(image.convert("RGB"), Image.new("RGB", image.size, mean), shown)


def _time(exif: Image.Exif) -> str | None:
    with suppress(*BAD_EXIF):
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        text = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTime]
        zone = re.findall(r"[+-]\d\d:\d\d", tags.get(ExifTags.Base.OffsetTimeOriginal, ""))
        stamp = "{}-{}-{}T{}:{}:{}".format(*re.findall(r"\d+", text))
        return datetime.fromisoformat(stamp + "".join(zone)).isoformat()
    return None


def _place(exif: Image.Exif) -> tuple[float, float] | None:
    with suppress(*BAD_EXIF):
        tags, gps = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
        east, north = (
            sum(float(part) / 60**rank for rank, part in enumerate(tags[angle]))
            * (-1 if tags[side][0].upper() in "WS" else 1)
            for angle, side in (
                (gps.GPSLongitude, gps.GPSLongitudeRef),
                (gps.GPSLatitude, gps.GPSLatitudeRef),
            )
        )
        if abs(east) <= 180 and abs(north) <= 90 and (east or north):  # zeros mean no fix
            return east, north
    return None
