"""The scores of several maskers over several scenes: the layout of the paper's Table 9."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.masks.groupings import Grouping
from cloudmask_core.masks.legends import Legend, common_classes, name_of
from cloudmask_core.masks.scores import Scores, score
from cloudmask_core.masks.tally import binary_confusion, confusion
from cloudmask_core.summaries import OVERALL

Figures = dict[str, float | None]


@dataclass(frozen=True)
class MaskerScores:
    """`pool` counts all the scenes' pixels together, and `average` is the mean of their figures.

    `by_class` has the finest classes that both legends can tell apart, pooled and unbuffered. It
    is None where those are just the two of the grouping.
    """

    name: str
    legend: str
    scenes: list[Scores]
    average: Figures
    pool: Scores
    by_class: Scores | None


def headline(scores: Scores) -> Figures:
    """Return the overall figures of a two-class comparison, and those of its flagged class."""
    overall = {key: getattr(scores, key) for key in OVERALL}
    return overall | vars(list(scores.classes.values())[-1])


def score_masker(
    name: str, tallies: Array, legend: Legend, references: Sequence[Legend], grouping: Grouping
) -> MaskerScores:
    """Score one masker's tallies (scenes, 256, 256)."""
    names, pooled = (grouping.rest, grouping.flagged), tallies.sum(axis=0)
    scenes = [score(binary_confusion(counts), names) for counts in tallies]
    figures = [headline(scores) for scores in scenes]
    defined = {key: [v for f in figures if (v := f[key]) is not None] for key in figures[0]}
    classes = common_classes([legend, *references])
    finer = len(classes) > 2 or (len(classes) == 2 and grouping.classes not in classes)
    return MaskerScores(
        name,
        legend.name,
        scenes,
        {key: fmean(values) if values else None for key, values in defined.items()},
        score(binary_confusion(pooled), names),
        score(confusion(pooled, classes), list(map(name_of, classes))) if finer else None,
    )


def ranked(maskers: Sequence[MaskerScores]) -> list[MaskerScores]:
    """Sort by the pool's F1 of the flagged class, then by accuracy; the best comes first."""

    def merit(masker: MaskerScores) -> tuple[float, float]:
        f1 = headline(masker.pool)["f1"]
        return np.inf if f1 is None else f1, masker.pool.accuracy or 0

    return sorted(maskers, key=merit, reverse=True)
