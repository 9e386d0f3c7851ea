"""Whether bands belong together, and to Sentinel-2, as far as their names and tags say."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from cloudmask_core.errors import CloudmaskError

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
SCENE_TAGS = ("PRODUCT_URI", "PRODUCT_START_TIME", "SENSING_TIME", "ACQUISITION_DATE", "DATE")
SENSOR_TAGS = ("SPACECRAFT_ID", "SPACECRAFT_NAME", "LANDSAT_PRODUCT_ID", "SATELLITE")
OTHER_SENSORS = {
    "Landsat": r"(?<![A-Z\d])(L[COTEM]0?[1-9]_?(L[12]|\d{6})|LANDSAT[-_ ]?[4-9]"
    r"|L30\.T|S[RT]_B\d|QA_PIXEL)",
    "MODIS": r"SUR_REFL_B|M[OYC]D(09|43)",
    "PlanetScope": r"ANALYTICMS",
    "ASTER": r"(?<![A-Z])AST_(L1[ABT]|0\d)",
}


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


def check_numbering(scene: str, names: Mapping[str, str], context: str) -> None:
    """Refuse bands whose numbers may not be Sentinel-2's. `names` is what each was read from."""
    numbers = [re.search(r"(?<![a-z\d])b(\d\d?)(?![a-z\d])", n.lower()) for n in names.values()]
    spelled = [found[1] for found in numbers if found]
    if not spelled or "B8A" in names:
        return
    plain = any(len(number) == 1 for number in spelled)
    text = " ".join([context, *names.values()]).upper()
    sensor = next((s for s, pattern in OTHER_SENSORS.items() if re.search(pattern, text)), None)
    # Bands that were renamed after Sentinel-2's have its leading zeros, and no B05.
    if sensor and (plain or "B05" in names):
        fault = f"{scene} looks like {sensor}, which numbers its bands otherwise than Sentinel-2"
    elif plain and len(spelled) >= 4 and sorted(map(int, spelled)) == [*range(1, len(spelled) + 1)]:
        if "B08" not in names:
            return
        fault = f"The bands of {scene} are only counted from 1, as any sensor's may be"
    else:
        return
    raise CloudmaskError(
        f"{fault}: say what each is with --bands, in order, such as blue,green,red,nir. "
        "A - skips a band."
    )
