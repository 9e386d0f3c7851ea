"""What the values of each masker's raster mean. Standard library only.

A value means a set of our six classes, held as bits: a cloud-only mask's 0 is "shadow, ground,
water or snow". Training, binarizing and comparing all work from these sets, so none of them asks
of a legend what it cannot tell. The empty set is nodata.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_

from ..errors import CloudmaskError
from .codes import CLASS_NAMES, Code, Meaning

NONE = 0
UNDEFINED = 1  # a value that the legend does not have; no class has this bit
MAX_VALUE = 65_535

# Words for a user's own mapping. The first for each set is also its name in outputs.
WORDS: dict[str, int] = {
    **{name: 1 << code for code, name in CLASS_NAMES.items()},
    "cloud": Meaning.CLOUD,
    "clear": Meaning.CLEAR,
    "not cloud": Meaning.NOT_CLOUD,
    "contaminated": Meaning.CLOUD | Meaning.SHADOW,
    "not shadow": Meaning.CLOUD | Meaning.CLEAR,
    "shadow": Meaning.SHADOW,
    "thick cloud": Meaning.LOW_CLOUD,
    "thin cloud": Meaning.HIGH_CLOUD,
    "cirrus": Meaning.HIGH_CLOUD,
    "land": Meaning.GROUND,
    "ice": Meaning.SNOW,
    "snow and ice": Meaning.SNOW,
    "no cloud": Meaning.NOT_CLOUD,
    "nodata": NONE,
}


@dataclass(frozen=True)
class Legend:
    """Listed `values`; and for a bit mask, `bits`, which cover every other value below `size`.

    Of those, the first with a bit set decides, and the key 0 stands for none being set. A legend
    with `bands` > 1 reads each band as one bit of the value.
    """

    name: str
    values: Mapping[int, int]
    bits: Mapping[int, int] = field(default_factory=dict)
    size: int = 256
    bands: int = 1
    extra: frozenset[int] = frozenset()  # the classes into which another file splits its clear
    words: Mapping[str, int] = field(default_factory=dict)  # a layer's own names for classes
    stated: frozenset[int] = frozenset()  # the values that the user has spelt out

    @property
    def base(self) -> str:
        """The name of the built-in legend that this is or amends, or nothing."""
        return name if (name := self.name.partition(",")[0]) in LEGENDS else ""

    @cached_property
    def table(self) -> bytes:
        """The meaning of every value up to `MAX_VALUE`. Only a value's low byte has `bits`."""
        table = bytearray([UNDEFINED]) * (MAX_VALUE + 1)
        if self.bits:
            low = (next(m for b, m in self.bits.items() if v & b or not b) for v in range(256))
            table[: self.size] = (bytes(low) * 256)[: self.size]
        for value, meaning in self.values.items():
            table[value] = meaning
        return bytes(table)

    @cached_property
    def meanings(self) -> set[int]:
        """The sets of classes that the legend can say."""
        listed = set(self.table) - {NONE, UNDEFINED}
        return listed - {Meaning.CLEAR} | self.extra if self.extra else listed

    def can_tell(self, classes: int) -> bool:
        """Whether every value lies wholly inside or wholly outside a set of classes."""
        return all(meaning & classes in (0, meaning) for meaning in self.meanings)


def meaning_of(words: str, unknown: int = UNDEFINED) -> int:
    """Return the classes that `Low_Cloud`, `shadows` or `ground or water` stand for."""
    meaning = NONE
    for word in re.sub(r"[\s_-]+", " ", words.lower()).strip().split(" or "):
        found = WORDS.get(word, WORDS.get(word.removesuffix("s")))
        if found is None:
            return unknown
        meaning |= int(found)
    return meaning


def said(mapping: str) -> dict[int, int]:
    """Return the meanings in a row below: words in order from 0, or with their values."""
    pairs = (part.rpartition("=") for part in mapping.split(","))
    return {int(v or n): meaning_of(words) for n, (v, _, words) in enumerate(pairs)}


_OURS = said("nodata,nodata,low cloud,high cloud,shadow,ground,water,snow")
_CLOUD_ONLY = said("not cloud,cloud,255=nodata")
_CLOUDSEN12 = said("clear,thick cloud,thin cloud,shadow,255=nodata")
_SCL = "nodata,nodata,ground,shadow,ground,ground,water,ground,low cloud,low cloud,cirrus,snow"
_KAPPA = "nodata,clear,shadow,thin cloud,thick cloud,nodata"
_KAPPA_PNG = "20=nodata,66=clear,129=shadow,192=thin cloud,255=thick cloud"
_PER_CENT = {n: WORDS["cloud" if n >= 50 else "not cloud"] for n in range(101)}
_LANDSAT = "1=nodata,8=low cloud,4=cirrus,16=shadow,32=snow,128=water,0=ground"

LEGENDS = {  # saved Processing models store a legend by its position: add new ones at the end
    legend.name: legend
    for legend in (
        Legend("cloudmask", _OURS),
        Legend("baetens-hagolle", _OURS),
        Legend("binary", _CLOUD_ONLY),
        Legend("contaminated", said("clear,contaminated,255=nodata")),
        Legend("shadow", said("not shadow,shadow,255=nodata")),
        Legend("sen2cor", said(_SCL)),
        Legend("fmask", said("ground,water,shadow,snow,cloud,255=nodata")),
        Legend("python-fmask", said("nodata,ground,cloud,shadow,snow,water")),
        # MAJA's two layouts agree on bits 0, 1 and 7. Any other, without bit 0, is thin cloud.
        Legend("maja", {}, said("128=high cloud,2=low cloud,1=shadow,255=thin cloud,0=clear")),
        Legend("whus2", said("nodata,128=not cloud,255=cloud")),
        Legend("cloudsen12", _CLOUDSEN12),
        Legend("omnicloudmask", _CLOUDSEN12),
        Legend("kappamask", said(f"{_KAPPA},{_KAPPA_PNG}")),
        Legend("ukis", said("clear,cloud,shadow")),
        Legend("s2cloudless", _CLOUD_ONLY),
        Legend("qa60", said("not cloud,1024=low cloud,2048=cirrus,3072=low cloud")),
        Legend(
            "msk-classi", {}, said("1=low cloud,2=cirrus,4=snow,0=shadow or ground or water"), 8, 3
        ),
        Legend("hls", {255: NONE}, said("2=cloud,8=shadow,16=snow,32=water,0=ground")),
        Legend("landsat-qa", {0: NONE}, said(_LANDSAT), MAX_VALUE + 1),
        Legend("probability", _PER_CENT | {255: NONE}),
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


def _model_meanings(classes: Mapping[int, str]) -> dict[int, int]:
    """Return what each of a model's codes stands for, given their names.

    A model puts what it does not know somewhere: cloud with its other cloud, the rest with ground.
    """
    meanings = {code: meaning_of(name, 1 << code) for code, name in classes.items()}
    unknown = int(Meaning.ANY) & ~reduce(or_, meanings.values(), NONE)
    for code, meaning in meanings.items():
        if meaning & Meaning.CLOUD:
            meanings[code], unknown = meaning | unknown & Meaning.CLOUD, unknown & Meaning.NOT_CLOUD
    if Code.GROUND in meanings:
        meanings[Code.GROUND] |= unknown
    return meanings


def narrowed(legend: Legend, band_tags: Mapping[str, str]) -> Legend:
    """Return our own legend with only the classes that a mask's tags name, if they name any."""
    names = {c: band_tags[f"CLASS_{c}"] for c in CLASS_NAMES if f"CLASS_{c}" in band_tags}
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
    return "not cloud" if classes == Meaning.NOT_CLOUD else name_of(classes)


def code_of(classes: int) -> int:
    """Return the mask code that stands for a set of classes: ground, or else the lowest."""
    return Code.GROUND.value if classes & Meaning.GROUND else (classes & -classes).bit_length() - 1


def name_of(classes: int) -> str:
    """Return a set's name. All that is not cloud is "clear", as a cloud-only masker has it."""
    if classes == Meaning.NOT_CLOUD:
        return "clear"
    members = [name for code, name in CLASS_NAMES.items() if classes >> code & 1]
    return next((word for word, bits in WORDS.items() if bits == classes), " or ".join(members))
