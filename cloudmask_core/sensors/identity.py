"""Which scene, date and sensor bands are of, as far as their names and tags say."""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sensors.missions import NARROW_NIR, NIR, RED_EDGE, SENSORS, SENTINEL2
from cloudmask_core.sensors.product import Product

# What two bands of one scene never differ in. A name need not have any of them.
MARKS = {
    "dates": r"(?<!\d)((?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d)(?!\d{1,5}(?!\d))",
    "days": r"(?<!\d)([0-3]\d[-_.][0-3]\d[-_.]20\d\d|20\d\d[0-3]\d\d(?=T\d{6}))(?!\d)",
    "months": r"(?<!\d)(20\d\d[-_][01]\d)(?!\d)",
    "times": r"(?<!\d)20\d{6}T(\d{6})",
    "tiles": r"(?<![A-Z\d])T(\d\d[C-X][A-Z]{2})(?![A-Z])",
    "satellites": r"(?<![A-Z\d])(S2[A-D]|L[COTEM]0\d)(?![A-Z\d])",
    "levels": r"(?:MSI|(?<![A-Z\d]))(L1C|L2A)(?![A-Z\d])",
}
SENTINEL2_WORDS = r"(?<![A-Z\d])(S2[A-D]?|SENTINEL.?2|T\d\d[C-X][A-Z]{2})(?![A-Z\d])"
SCENE_TAGS = (
    "PRODUCT_URI",
    "PRODUCT_START_TIME",
    "SENSING_TIME",
    "ACQUISITION_DATE",
    "DATE",
    "CLOUDMASK_DATE",
)
SENSOR_TAGS = ("SPACECRAFT_ID", "SPACECRAFT_NAME", "LANDSAT_PRODUCT_ID", "SATELLITE", "PLATFORM")


def check_one_scene(scene: str, bands: Sequence[tuple[str, str]]) -> None:
    """Refuse bands that differ in a mark. Each is a name, and the text that tells of it."""
    for kind, pattern in MARKS.items():
        found = [
            (name, {re.sub(r"[-_.]", "", mark) for mark in re.findall(pattern, text.upper())})
            for name, text in bands
        ]
        first, *others = [(name, marks) for name, marks in found if marks] or [("", set())]
        for name, marks in others:
            if not (marks <= first[1] or marks >= first[1]):
                raise CloudmaskError(
                    f"{scene} holds bands of more than one scene: {first[0]} and {name} are of "
                    f"different {kind}. Give each scene's bands by themselves."
                )


def own_parts(paths: Sequence[str]) -> list[str]:
    """Return each path from the folder at which they part: those above say nothing of one band."""
    split = [re.split(r"[/\\]", path) for path in paths]
    folders = zip(*(parts[:-1] for parts in split), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return ["/".join(parts[shared:]) for parts in split]


def date_in(text: str) -> datetime.date | None:
    """Return the first date in a text that is spelt like 20200918 or 2020-09-18."""
    for found in re.findall(MARKS["dates"], text):
        with suppress(ValueError):
            return datetime.date.fromisoformat(re.sub(r"\D", "", found))
    if by_day := re.search(r"(?<!\d)20\d\d[0-3]\d\d(?=T\d{6})", text):  # as HLS has it
        with suppress(ValueError):
            return datetime.date.strptime(by_day[0], "%Y%j")
    return None


def sensor_words(tags: Mapping[str, str]) -> str:
    """Return what a raster's tags say of its sensor. Those of HLS also name where it came from."""
    if "HLS_PROCESSING_TIME" in tags:
        return "HLS.L30" if "LANDSAT_PRODUCT_ID" in tags else "HLS.S30"
    return " ".join(filter(None, map(tags.get, SENSOR_TAGS)))


def of_its_sensor(product: Product, chosen: str) -> Product:
    """Give bands that were told by their numbers the roles that these have in its sensor."""
    if product.declared and product.declared.certain:
        return product
    spellings = {band: text.lower() for band, text in product.spellings.items()}
    found = {b: re.search(r"(?<![a-z\d])b(\d\d?)(?![a-z\d])", t) for b, t in spellings.items()}
    numbers = {band: match[1] for band, match in found.items() if match}
    plain = any(len(number) == 1 for number in numbers.values())
    # Bands that were renamed after Sentinel-2's have its leading zeros, and no red edge.
    theirs = re.search(r"(?<![a-z\d])b(0?8a|12)(?![a-z\d])", " ".join(spellings.values()))
    if theirs or not (plain or RED_EDGE in numbers):
        numbers = {}
    text = " ".join([product.context, *spellings.values()]).upper()
    sensor = SENSORS.get(chosen) or next(
        (s for s in SENSORS.values() if re.search(s.pattern, text)), SENTINEL2
    )
    if chosen not in SENSORS and NARROW_NIR not in sensor.roles:
        both = sensor.level is None and re.search(SENTINEL2_WORDS, text)
        if both and numbers:  # as in s2_vs_landsat8
            raise CloudmaskError(
                f"The names of {product.name} speak of both Sentinel-2 and {sensor.title}: say "
                f"which it is with {spell('sensor')}."
            )
        sensor = SENTINEL2 if theirs or both else sensor
    counted = sorted(map(int, numbers.values())) == [*range(1, len(numbers) + 1)]
    fault = f"{product.name} looks like {sensor.title}, which has other band numbers"
    if chosen not in SENSORS and sensor is SENTINEL2 and plain and counted and NIR in numbers:
        fault = f"The bands of {product.name} are only counted from 1, as any sensor's may be"
    elif sensor.roles or not numbers:
        fault = ""
    if fault:
        raise CloudmaskError(
            f"{fault}: say what each is with {spell('bands')}, in order, such as "
            "blue,green,red,nir. "
            f"A - skips a band. For Landsat 8 or 9, {spell('sensor', 'landsat')} will do."
        )
    if sensor is SENTINEL2:
        return product
    roles = {band: sensor.roles.get(band) if band in numbers else band for band in product.bands}
    bands = {role: product.bands[band] for band, role in roles.items() if role}
    level = (
        "l2a" if re.search("SR_B|_L2S[PR]", text) else "l1c" if re.search("_L1[TG]", text) else None
    )
    return replace(product, bands=bands, sensor=sensor, level=sensor.level or level, declared=None)
