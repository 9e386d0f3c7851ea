"""The roles that bands play, and a row for each mission. Standard library only.

A role is spelt as the Sentinel-2 band that plays it, since users, model files and stacks know the
bands by those names. Nothing outside this package knows the numbers.
"""

from collections.abc import Mapping
from typing import NamedTuple

ROLE_NAMES = {  # in order of wavelength, which is also that of ESA's band index
    "B01": "coastal",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08",
    "B09": "nir09",
    "B10": "cirrus",
    "B11": "swir16 swir1",
    "B12": "swir22 swir2",
}
ROLES = tuple(ROLE_NAMES)
BLUE, GREEN, RED, RED_EDGE = ROLES[1:5]
NIR, NARROW_NIR = ROLES[7:9]
CIRRUS, SWIR1, SWIR2 = ROLES[10:]
VISIBLE, SHORTWAVE = (BLUE, GREEN, RED), (CIRRUS, SWIR1, SWIR2)
DEFAULT_BANDS = (*VISIBLE, NIR)
STAND_INS = {NIR: NARROW_NIR}
SCL = "SCL"  # as a model's input, the share of a pixel that Sen2Cor calls thin cirrus
INPUTS = (*ROLES, SCL)

QUANTIFICATION = 10_000.0  # our own unit is one part in this of reflectance
OFFSET = -1000.0


class Sensor(NamedTuple):
    """`pattern` finds the mission in names and tags, in capitals.

    `roles` are by band number, as in B05; a mission with none is recognised, but not read.
    `quantification` is its usual value for a reflectance of 1, and `offset` one that its values
    may still carry.
    """

    title: str
    pattern: str
    roles: Mapping[str, str] = {}
    quantification: float = QUANTIFICATION
    offset: float = 0


SENTINEL2 = Sensor("Sentinel-2", r"(?!)", {role: role for role in ROLES}, offset=OFFSET)
SENSORS = {  # saved Processing models store a position among those that are read: add at the end
    "sentinel2": SENTINEL2,
    "landsat": Sensor(
        "Landsat",
        r"(?<![A-Z\d])(L[COTEM]0?[1-9]_?(L[12]|\d{6})|LANDSAT[-_ ]?[4-9]"
        r"|L30\.T|S[RT]_B\d|QA_PIXEL)",
    ),
    "modis": Sensor("MODIS", r"SUR_REFL_B|M[OYC]D(09|43)"),
    "planetscope": Sensor("PlanetScope", r"ANALYTICMS"),
    "aster": Sensor("ASTER", r"(?<![A-Z])AST_(L1[ABT]|0\d)"),
}
