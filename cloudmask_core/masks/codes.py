"""Our six classes: as codes in a mask, and as bits of a set. Standard library only."""

from enum import IntEnum, IntFlag

LEGEND_TAG = "CLOUDMASK_LEGEND"  # in the masks that we write


class Code(IntEnum):
    """A pixel of a mask."""

    NODATA = 0
    LOW_CLOUD = 2
    HIGH_CLOUD = 3
    SHADOW = 4
    GROUND = 5
    WATER = 6
    SNOW = 7


class Meaning(IntFlag):
    """A set of classes, for a value that may stand for several. A class's bit is its code."""

    LOW_CLOUD, HIGH_CLOUD, SHADOW, GROUND, WATER, SNOW = 4, 8, 16, 32, 64, 128
    CLOUD = LOW_CLOUD | HIGH_CLOUD
    CLEAR = GROUND | WATER | SNOW
    NOT_CLOUD = SHADOW | CLEAR
    ANY = CLOUD | NOT_CLOUD


_CLASSES = {
    Code.LOW_CLOUD: ("low cloud", (255, 214, 10)),
    Code.HIGH_CLOUD: ("high cloud", (255, 140, 60)),
    Code.SHADOW: ("cloud shadow", (110, 50, 150)),
    Code.GROUND: ("ground", (80, 150, 80)),
    Code.WATER: ("water", (40, 100, 210)),
    Code.SNOW: ("snow", (160, 240, 250)),
}
CLASS_NAMES = {int(code): name for code, (name, _) in _CLASSES.items()}
CLASS_COLOURS = {int(code): colour for code, (_, colour) in _CLASSES.items()}
