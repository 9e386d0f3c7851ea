"""Which classes count as contaminated when a mask is cut in two."""

from dataclasses import dataclass

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import Classes
from cloudmask_core.masks.cleanup import within
from cloudmask_core.masks.codes import CLASS_COLOURS, Code, Meaning
from cloudmask_core.masks.legends import NONE, Legend, name_of, spelled

FLAG = 1  # set in a meaning that is contaminated or inside the buffer; no class has this bit


@dataclass(frozen=True)
class Grouping:
    """`classes` are flagged. `legend` describes a mask of 0 and 1 made in this way."""

    name: str
    classes: int
    flagged: str
    rest: str
    legend: str

    @property
    def palette(self) -> Classes:
        """The names and colours of 0 and 1."""
        clear, flagged = CLASS_COLOURS[Code.GROUND], CLASS_COLOURS[Code.LOW_CLOUD]
        return {0: (self.rest, clear), 1: (self.flagged, flagged)}

    def flags(self, meanings: Array | int) -> Array:
        """A value that may be ground is never flagged: a cloud-only mask's 0 stays clear."""
        return np.logical_and(meanings & self.classes > 0, meanings & Meaning.GROUND == 0)

    def _flagged_in(self, legend: Legend) -> int:
        return int(np.bitwise_or.reduce([m for m in legend.meanings if self.flags(m)] or [0]))

    def legend_from(self, source: Legend) -> str:
        """Return the legend of 0 and 1 made from a mask, which claims no more than that one did."""
        flagged = self._flagged_in(source)
        flagged |= Meaning.CLOUD if flagged & Meaning.CLOUD else NONE
        known = [each.legend for each in GROUPINGS.values() if each.classes == flagged]
        return (
            known[0]
            if known
            else f"0={spelled(Meaning.ANY & ~flagged)},1={spelled(flagged)},255=nodata"
        )

    def caveats(self, legend: Legend, name: str) -> list[str]:
        """Say what a mask's legend cannot express; refuse one that can flag nothing."""
        if not (flagged := self._flagged_in(legend)):
            raise CloudmaskError(
                f"{name} does not mark {self.flagged} under its legend '{legend.name}': "
                f"choose another {spell('grouping')}."
            )
        notes = []
        for kind in Meaning.CLOUD, Meaning.SHADOW, Meaning.SNOW:
            if kind & self.classes and not kind & flagged:
                notes.append(f"{name} does not mark {name_of(kind)}, so that counts as clear.")
            elif kind & flagged and not kind & self.classes:
                notes.append(
                    f"{name} does not tell {name_of(kind)} from {self.flagged}, so both count."
                )
        return notes

    def flag(self, meanings: Array, buffer: float, pixel: tuple[float, float] | None) -> Array:
        """Set `FLAG` in place on what is contaminated, or within `buffer` metres of it."""
        _flag(meanings, np.uint8(self.classes))
        if buffer and pixel:
            meanings |= within((meanings & FLAG).view(bool), buffer, pixel) & (meanings != NONE)
        return meanings


@kernel
def _flag(meanings: Array, classes: int) -> None:
    for line in meanings:
        for x in range(len(line)):
            line[x] |= np.uint8((line[x] & classes != 0) & (line[x] & Meaning.GROUND.value == 0))


GROUPINGS = {
    grouping.name: grouping
    for grouping in (
        Grouping(
            "contaminated",
            Meaning.CLOUD | Meaning.SHADOW,
            "cloud or shadow",
            "clear",
            "contaminated",
        ),
        Grouping("cloud", Meaning.CLOUD, "cloud", "not cloud", "binary"),
        Grouping("shadow", Meaning.SHADOW, "shadow", "not shadow", "shadow"),
        Grouping(
            "with-snow",
            Meaning.CLOUD | Meaning.SHADOW | Meaning.SNOW,
            "cloud, shadow or snow",
            "clear",
            "0=ground or water,1=contaminated or snow,255=nodata",
        ),
    )
}


def expressible(legends: list[Legend]) -> Grouping:
    """Return the first grouping that every one of these references can express."""
    for grouping in GROUPINGS.values():
        if all(legend.can_tell(grouping.classes) for legend in legends):
            return grouping
    raise CloudmaskError(
        f"The references' legends share no grouping: choose one with {spell('grouping')}."
    )
