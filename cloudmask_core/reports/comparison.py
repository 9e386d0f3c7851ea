"""The report and the table of `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.io.output import Classes
from cloudmask_core.masks import tally
from cloudmask_core.masks.comparison import MaskerScores, headline, ranked
from cloudmask_core.masks.groupings import FLAG, Grouping
from cloudmask_core.masks.legends import NONE, Legend
from cloudmask_core.masks.scores import Scores
from cloudmask_core.reports.imagery import outlined, true_colour, white_of
from cloudmask_core.reports.page import (
    Html,
    class_figure,
    figure,
    key,
    score_tables,
    table,
    tag,
    write_page,
)
from cloudmask_core.reports.sheets import write_sheet
from cloudmask_core.summaries import FIGURES, OVERALL, figure_text, percent

COLUMNS = ("mask", "legend", "scene", "comparison", "class", "pixels", *FIGURES)
CLOSEUP, MOST_CLOSEUPS, OUTLINE = 560, 120, (255, 0, 200)  # pixels; pictures in a page
COUNTS = ("true_positives", "false_positives", "false_negatives")


def verdict_classes(grouping: Grouping, masks: int) -> Classes:
    """Return the names and colours of a disagreement raster's values."""
    every = "every mask" if masks > 1 else "the mask"
    classes = {
        tally.AGREED_CLEAR: (f"agreed: {grouping.rest}", (255, 255, 255)),
        tally.AGREED_FLAGGED: (f"agreed: {grouping.flagged}", (165, 170, 178)),
        tally.MISSED: ("flagged by the reference alone", (213, 60, 30)),
        tally.FALSE_ALARM: (f"flagged by {every}, not the reference", (20, 100, 200)),
        tally.MISSED_BY_SOME: ("flagged by the reference and some masks", (250, 175, 130)),
        tally.FALSE_IN_SOME: ("flagged by some masks, not the reference", (140, 200, 245)),
    }
    return {code: c for code, c in classes.items() if masks > 1 or code < tally.MISSED_BY_SOME}


class Closeup(NamedTuple):
    """A place, its red, green and blue, and the flagged meanings of the reference and each mask."""

    place: str
    colours: Array
    planes: Array


@dataclass(frozen=True)
class Comparison:
    """`pictures` has, for each scene, the flagged meanings of the reference and each mask."""

    scenes: Sequence[str]
    references: Sequence[Legend]
    maskers: Sequence[MaskerScores]
    grouping: Grouping
    buffer: float
    notes: Sequence[str]
    pictures: Sequence[Array]
    closeups: Sequence[Sequence[Closeup]]
    scored_share: float

    def write_page(self, path: Path) -> None:
        """Write the HTML report."""
        by_scene = self._by_scene() if len(self.scenes) > 1 else ()
        parts = *self._ranking(), *by_scene, *self._closeups(), *self._pictures(), *self._matrices()
        write_page(path, "Comparison of masks", parts)

    def write_table(self, path: Path) -> None:
        """Write a row for each mask, scene and class."""
        rows: list[Sequence[object]] = [COLUMNS + COUNTS]
        for masker in self.maskers:
            who = masker.name, masker.legend
            for scene, scores in zip(self.scenes, masker.scenes, strict=True):
                rows += [(*who, scene, "binary", *row) for row in _class_rows(scores)]
            if len(self.scenes) > 1:
                average = self.grouping.flagged, "", *masker.average.values(), "", "", ""
                rows.append((*who, "average", "binary", *average))
                rows += [(*who, "pool", "binary", *row) for row in _class_rows(masker.pool)]
            if masker.by_class:
                scene = "pool" if len(self.scenes) > 1 else self.scenes[0]
                rows += [(*who, scene, "by class", *row) for row in _class_rows(masker.by_class)]
        write_sheet(path, rows)

    def _ranking(self) -> Iterator[Html]:
        legends = ", ".join(dict.fromkeys(legend.name for legend in self.references))
        against = self.scenes[0] if len(self.scenes) == 1 else f"{len(self.scenes)} references"
        grown = (
            f"Flagged areas were all grown by {self.buffer:g} m." if self.buffer else "No buffer."
        )
        yield tag(
            "p",
            tag("b", self.grouping.flagged.capitalize()),
            f" against {self.grouping.rest}, judged by {against} (legend: {legends}), over the "
            f"{self.maskers[0].pool.total:,} pixels or points that are valid in all. That is ",
            tag("b", f"{percent(self.scored_share)} of the reference"),
            f". {grown}",
        )
        yield from (tag("p", note, class_="note") for note in self.notes)
        yield tag("h2", "Ranking")
        rows = [
            [
                f"{place}. {m.name}",
                m.legend,
                *map(figure_text, FIGURES, headline(m.pool).values(), strict=True),
            ]
            for place, m in enumerate(ranked(self.maskers), 1)
        ]
        caption = f"By F1. The last four columns are those of {self.grouping.flagged}."
        yield table(["mask", "legend", *FIGURES.values()], rows, caption)

    def _by_scene(self) -> Iterator[Html]:
        yield tag("h2", "Scene by scene")
        columns = [
            [*map(headline, masker.scenes), masker.average, headline(masker.pool)]
            for masker in self.maskers
        ]
        titles = [*self.scenes, tag("b", "average"), tag("b", "pool")]
        for name in "accuracy", "f1":
            rows = [
                [title, *(figure_text(name, figures[name]) for figures in row)]
                for title, *row in zip(titles, *columns, strict=True)
            ]
            yield table(["scene", *(m.name for m in self.maskers)], rows, FIGURES[name])

    def _closeups(self) -> Iterator[Html]:
        yield tag("h2", "Where they disagree most")
        if not any(self.closeups):
            yield tag(
                "p", f"To see the masks over the imagery, give {spell('scenes')}.", class_="note"
            )
        names = ["reference", *(masker.name for masker in self.maskers)]
        most = max(MOST_CLOSEUPS // len(names) // len(self.scenes), 1)
        for scene, places in zip(self.scenes, self.closeups, strict=True):
            for place, colours, planes in places[:most]:
                image = true_colour(colours, white_of(colours), CLOSEUP)
                figures = [
                    figure(
                        outlined(image, plane & FLAG > 0, OUTLINE),
                        f"{name}: {self.grouping.flagged}",
                        "jpeg",
                    )
                    for plane, name in zip(planes, names, strict=True)
                ]
                yield tag("h3", f"{scene}, around {place}")
                yield tag("div", figure(image, "the scene", "jpeg"), *figures, class_="large")

    def _pictures(self) -> Iterator[Html]:
        two, verdicts = self.grouping.palette, verdict_classes(self.grouping, 1)
        yield from (tag("h2", "Pictures"), key(two), key(verdicts))
        names = ["reference", *(masker.name for masker in self.maskers)]
        for scene, planes in zip(self.scenes, self.pictures, strict=True):
            flags = np.where(planes == NONE, np.uint8(tally.NO_VERDICT), planes & FLAG)
            yield tag("h3", scene)
            yield tag("div", *(class_figure(f, two, n) for f, n in zip(flags, names, strict=True)))
            differences = [
                class_figure(
                    tally.verdicts(planes[0] * (plane > 0), [plane]), verdicts, f"{n}: differences"
                )
                for plane, n in zip(planes[1:], names[1:], strict=True)
            ]
            yield tag("div", tag("figure"), *differences)

    def _matrices(self) -> Iterator[Html]:
        yield tag("h2", "Confusion matrices")
        for masker in self.maskers:
            yield from (tag("h3", masker.name), score_tables(masker.pool))
            if masker.by_class:
                yield tag("p", "By class, without the buffer:" if self.buffer else "By class:")
                yield score_tables(masker.by_class)


def _class_rows(scores: Scores) -> Iterator[tuple[object, ...]]:
    matrix, overall = np.array(scores.confusion), [getattr(scores, n) for n in OVERALL]
    for i, (name, each) in enumerate(scores.classes.items()):
        errors = matrix[:, i].sum() - matrix[i, i], matrix[i].sum() - matrix[i, i]
        yield name, scores.total, *overall, *vars(each).values(), matrix[i, i], *errors
