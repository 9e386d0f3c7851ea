"""The roles that bands play, and a row for each mission. Standard library only.

A role is spelt as the Sentinel-2 band that plays it, since users, model files and stacks know the
bands by those names. Nothing outside this package knows the numbers.
"""

from __future__ import annotations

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
SURFACE_BANDS = (*ROLES[1:9], SWIR1, SWIR2)  # the others are there to measure the air
STAND_INS = {NIR: NARROW_NIR}
WAVELENGTHS = {  # each role's, in nanometres, and how far another sensor's band may lie from it
    **{BLUE: (490, 30), GREEN: (560, 25), RED: (665, 25), NIR: (835, 22), NARROW_NIR: (865, 20)},
    **{CIRRUS: (1375, 20), SWIR1: (1610, 60), SWIR2: (2200, 60)},
}
SCL = "SCL"  # as a model's input, the share of a pixel that Sen2Cor calls thin cirrus
INPUTS = (*ROLES, SCL)
QUALITY_LEGENDS = {SCL: "sen2cor", "QA_PIXEL": "landsat-qa", "FMASK": "hls"}  # products' own masks

QUANTIFICATION = 10_000.0  # our own unit is one part in this of reflectance
OFFSET = -1000.0


class Sensor(NamedTuple):
    """`pattern` finds the mission in names and tags, in capitals.

    `roles` are by band number, as in B05; a mission with none needs its bands named.
    `quantification` is its usual value for a reflectance of 1, and `offset` one that its values
    may still carry. `level` is that of all its products, if they have only one.
    """

    title: str
    pattern: str
    roles: Mapping[str, str] = {}
    quantification: float = QUANTIFICATION
    offset: float = 0
    level: str | None = None


_SAME = {role: role for role in ROLES}
# Landsat's band 8 is panchromatic, and 10 and 11 are thermal.
_OLI = {role: role for role in ROLES[:4]} | {"B05": NIR, "B06": SWIR1, "B07": SWIR2, "B09": CIRRUS}
_WORD = r"(?<![A-Z\d])"
SENTINEL2 = Sensor("Sentinel-2", r"(?!)", _SAME, offset=OFFSET)
LANDSAT = Sensor(
    "Landsat 8 or 9", _WORD + r"(L[CO]0?[89]_?(L[12]|\d{6})|LANDSAT[-_ ]?[89]|SR_B6)", _OLI
)
SENSORS = {  # saved Processing models store a position among those that are read: add at the end
    "sentinel2": SENTINEL2,
    "hls-l30": Sensor("HLS L30", _WORD + r"(HLS.?L30|L30\.T)", _OLI, level="l2a"),
    "hls-s30": Sensor("HLS S30", _WORD + r"(HLS.?S30|S30\.T)", _SAME, level="l2a"),
    "landsat": LANDSAT,
    "other": Sensor("Another, with bands named blue, green, red and nir", r"(?!)", _SAME),
    "any landsat": Sensor(
        "Landsat", _WORD + r"(L[CTEM]0?[1-7]_?(L[12]|\d{6})|LANDSAT[-_ ]?[4-7]|S[RT]_B\d|QA_PIXEL)"
    ),
    "modis": Sensor("MODIS", r"SUR_REFL_B|M[OYC]D(09|43)"),
    "planetscope": Sensor("PlanetScope", r"ANALYTICMS"),
    "aster": Sensor("ASTER", r"(?<![A-Z])AST_(L1[ABT]|0\d)"),
}
