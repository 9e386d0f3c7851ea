"""What the values of each masker's raster mean.

A value means a set of our six classes, held as bits: a cloud-only mask's 0 is "shadow, ground,
water or snow". Training, binarizing and comparing all work from these sets, so none of them asks
of a legend what it cannot tell. The empty set is nodata.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_

import numpy as np

from cloudmask_core import choices
from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError

NONE = 0
LOW, HIGH, SHADOW, GROUND, WATER, SNOW = (1 << code for code in choices.CLASS_NAMES)
CLOUD = LOW | HIGH
CLEAR = GROUND | WATER | SNOW
ANY = CLOUD | SHADOW | CLEAR
UNDEFINED = 1  # a value that the legend does not have; no class has this bit
MAX_VALUE = 65_535

# Words for a user's own mapping. The first for each set is also its name in outputs.
WORDS = {
    **{name: 1 << code for code, name in choices.CLASS_NAMES.items()},
    "cloud": CLOUD,
    "clear": CLEAR,
    "not cloud": ANY & ~CLOUD,
    "contaminated": CLOUD | SHADOW,
    "not shadow": ANY & ~SHADOW,
    "shadow": SHADOW,
    "thick cloud": LOW,
    "thin cloud": HIGH,
    "cirrus": HIGH,
    "land": GROUND,
    "ice": SNOW,
    "snow and ice": SNOW,
    "no cloud": ANY & ~CLOUD,
    "nodata": NONE,
}


@dataclass(frozen=True)
class Legend:
    """Listed `values`, or for a bit mask a `rule` that covers every value below `size`.

    A legend with `bands` > 1 reads each band as one bit of the value.
    """

    name: str
    values: Mapping[int, int]
    rule: Callable[[Array], Array] | None = None
    size: int = 0
    bands: int = 1
    extra: frozenset[int] = frozenset()  # see `splitting`
    words: Mapping[str, int] = field(default_factory=dict)  # a layer's own names for classes
    stated: frozenset[int] = frozenset()  # the values that the user has spelt out

    @property
    def base(self) -> str:
        """The name of the built-in legend that this is or amends, or nothing."""
        return name if (name := self.name.partition(",")[0]) in LEGENDS else ""

    @cached_property
    def table(self) -> Array:
        """The meaning of every value up to `MAX_VALUE`."""
        table = np.full(MAX_VALUE + 1, UNDEFINED, np.uint8)
        if self.rule:
            table[: self.size] = self.rule(np.arange(self.size))
        table[list(self.values)] = list(self.values.values())
        return table

    @cached_property
    def meanings(self) -> set[int]:
        """The sets of classes that the legend can say."""
        listed = set(np.flatnonzero(np.bincount(self.table)).tolist())
        return (listed - {CLEAR} | self.extra if self.extra else listed) - {NONE, UNDEFINED}

    def splitting(self, finer: Iterable[int]) -> Legend:
        """Return the legend of a mask whose clear pixels another file splits into `finer`."""
        return replace(self, extra=frozenset(finer))

    def can_tell(self, classes: int) -> bool:
        """Whether every value lies wholly inside or wholly outside a set of classes."""
        return all(meaning & classes in (0, meaning) for meaning in self.meanings)


def _bits(*order: tuple[int, int], otherwise: int) -> Callable[[Array], Array]:
    """Return the rule that the first of these (bits, meaning) pairs with a bit set decides."""
    return lambda values: np.select(
        [values & bits > 0 for bits, _ in order], [meaning for _, meaning in order], otherwise
    )


def _listed(*meanings: int) -> dict[int, int]:
    return dict(enumerate(meanings))


_OURS = _listed(NONE, NONE, LOW, HIGH, SHADOW, GROUND, WATER, SNOW)
_CLOUD_ONLY = {0: ANY & ~CLOUD, 1: CLOUD, 255: NONE}
_CLOUDSEN12 = _listed(CLEAR, LOW, HIGH, SHADOW) | {255: NONE}
_SCL = _listed(NONE, NONE, GROUND, SHADOW, GROUND, GROUND, WATER, GROUND, LOW, LOW, HIGH, SNOW)
_KAPPA = _listed(NONE, CLEAR, SHADOW, HIGH, LOW, NONE)
_KAPPA_PNG = {20: NONE, 66: CLEAR, 129: SHADOW, 192: HIGH, 255: LOW}
# MAJA's two layouts agree on bits 0, 1 and 7. Any other bit without bit 0 is its thinnest cloud.
_MAJA = _bits((128, HIGH), (2, LOW), (1, SHADOW), (255, HIGH), otherwise=CLEAR)
MAJA_SURFACE = _bits((8, SHADOW), (4, SNOW), (1, WATER), otherwise=GROUND)  # its MG2 file
_QA60 = _bits((1 << 10, LOW), (1 << 11, HIGH), otherwise=ANY & ~CLOUD)
_CLASSI = _bits((1, LOW), (2, HIGH), (4, SNOW), otherwise=SHADOW | GROUND | WATER)
_HLS = _bits((2, CLOUD), (8, SHADOW), (16, SNOW), (32, WATER), otherwise=GROUND)
_LANDSAT = _bits(
    (1, NONE), (8, LOW), (4, HIGH), (16, SHADOW), (32, SNOW), (128, WATER), otherwise=GROUND
)

LEGENDS = {
    legend.name: legend
    for legend in (
        Legend("cloudmask", _OURS),
        Legend("baetens-hagolle", _OURS),
        Legend("binary", _CLOUD_ONLY),
        Legend("contaminated", {0: CLEAR, 1: CLOUD | SHADOW, 255: NONE}),
        Legend("shadow", {0: ANY & ~SHADOW, 1: SHADOW, 255: NONE}),
        Legend("sen2cor", _SCL),
        Legend("fmask", _listed(GROUND, WATER, SHADOW, SNOW, CLOUD) | {255: NONE}),
        Legend("python-fmask", _listed(NONE, GROUND, CLOUD, SHADOW, SNOW, WATER)),
        Legend("maja", {}, _MAJA, 256),
        Legend("whus2", {0: NONE, 128: ANY & ~CLOUD, 255: CLOUD}),
        Legend("cloudsen12", _CLOUDSEN12),
        Legend("omnicloudmask", _CLOUDSEN12),
        Legend("kappamask", _KAPPA | _KAPPA_PNG),
        Legend("ukis", _listed(CLEAR, CLOUD, SHADOW)),
        Legend("s2cloudless", _CLOUD_ONLY),
        Legend("qa60", {v: int(_QA60(np.array(v))) for v in (0, 1024, 2048, 3072)}),
        Legend("msk-classi", {}, _CLASSI, 8, bands=3),
        Legend("hls", {255: NONE}, _HLS, 255),
        Legend("landsat-qa", {0: NONE}, _LANDSAT, MAX_VALUE + 1),
    )
}


def parse_legend(text: str) -> Legend:
    """Read a legend's name, a mapping such as `0=clear,1=cloud`, or both: `sen2cor,2=shadow`."""
    parts = [part.strip() for part in re.split("[,;]", text.lower()) if part.strip()]
    legend = Legend("", {})
    if not parts or not re.search("[=:]", parts[0]):
        name = re.sub("[ _]", "-", parts.pop(0)) if parts else ""
        if name not in LEGENDS:
            raise CloudmaskError(
                f"'{name}' is not a legend: give one of {', '.join(LEGENDS)}, "
                "or a mapping such as 0=clear,1=cloud."
            )
        legend = LEGENDS[name]
    own: dict[int, int] = {}
    words: dict[str, int] = {}
    for part in parts:
        named = re.fullmatch(r"([^\W\d].*?)\s*[=:]\s*(.+)", part)
        if named and (meaning := meaning_of(named[2], UNDEFINED)) != UNDEFINED:
            words[named[1]] = meaning
            continue
        match = re.fullmatch(r"(\d{1,5})(?:\s*-\s*(\d{1,5}))?\s*[=:]\s*(.+)", part)
        meaning = meaning_of(match[3], UNDEFINED) if match else UNDEFINED
        values = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if meaning == UNDEFINED or not values or values[-1] > MAX_VALUE:
            raise CloudmaskError(
                f"Cannot read '{part}' in the legend: write a value or range up to {MAX_VALUE}, "
                f"=, and one of {', '.join(WORDS)}."
            )
        if twice := own.keys() & values:
            raise CloudmaskError(f"The legend '{text}' gives {min(twice)} two meanings.")
        own |= dict.fromkeys(values, meaning)
    if not parts:
        return legend
    name = ",".join(filter(None, [legend.name, *parts]))
    return replace(
        legend, name=name, values={**legend.values, **own}, words=words, stated=frozenset(own)
    )


def meaning_of(words: str, unknown: int) -> int:
    """Return the classes that `Low_Cloud`, `shadows` or `ground or water` stand for."""
    meaning = NONE
    for word in re.sub(r"[\s_-]+", " ", words.lower()).strip().split(" or "):
        found = WORDS.get(word, WORDS.get(word.removesuffix("s")))
        if found is None:
            return unknown
        meaning |= found
    return meaning


def _model_meanings(classes: Mapping[int, str]) -> dict[int, int]:
    """Return what each of a model's codes stands for, given their names.

    A model puts what it does not know somewhere: cloud with its other cloud, the rest with ground.
    """
    meanings = {code: meaning_of(name, 1 << code) for code, name in classes.items()}
    unknown = ANY & ~reduce(or_, meanings.values(), NONE)
    for code, meaning in meanings.items():
        if meaning & CLOUD:
            meanings[code], unknown = meaning | unknown & CLOUD, unknown & ~CLOUD
    if choices.GROUND in meanings:
        meanings[choices.GROUND] |= unknown
    return meanings


def narrowed(legend: Legend, band_tags: Mapping[str, str]) -> Legend:
    """Return our own legend with only the classes that a mask's tags name, if they name any."""
    names = {c: band_tags[f"CLASS_{c}"] for c in choices.CLASS_NAMES if f"CLASS_{c}" in band_tags}
    if legend.base != "cloudmask" or not names:
        return legend
    kept = {v: m for v, m in legend.values.items() if m == NONE or v in legend.stated}
    return replace(legend, values=_model_meanings(names) | kept)


def common_classes(legends: Iterable[Legend]) -> list[int]:
    """Return the finest sets of classes that all these legends can tell apart."""
    groups: list[int] = []
    for meaning in sorted({meaning for legend in legends for meaning in legend.meanings}):
        merged = meaning | sum(group for group in groups if group & meaning)
        groups = [group for group in groups if not group & meaning] + [merged]
    return sorted(groups, key=code_of)


def spelled(classes: int) -> str:
    """Return a set as a user's mapping would give it."""
    return "not cloud" if classes == ANY & ~CLOUD else name_of(classes)


def code_of(classes: int) -> int:
    """Return the mask code that stands for a set of classes: ground, or else the lowest."""
    return choices.GROUND if classes & GROUND else (classes & -classes).bit_length() - 1


def name_of(classes: int) -> str:
    """Return a set's name. All that is not cloud is "clear", as a cloud-only masker has it."""
    if classes == ANY & ~CLOUD:
        return "clear"
    members = [name for code, name in choices.CLASS_NAMES.items() if classes >> code & 1]
    return next((word for word, bits in WORDS.items() if bits == classes), " or ".join(members))
