"""The report and the table of `rank`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cloudmask_core.features.recipe import Recipe
from cloudmask_core.masks.scores import Scores
from cloudmask_core.reports.page import score_tables, table, tag, write_page
from cloudmask_core.reports.sheets import write_sheet
from cloudmask_core.reports.training import which_is_better
from cloudmask_core.summaries import FIGURES, OVERALL, figure_text

BUNDLED = "bundled"  # in the place of its features
COSTS = {
    "training_seconds": "training (s)",
    "seconds_a_megapixel": "classifying (s/Mpx)",
    "megabytes": "size (MB)",
}


@dataclass(frozen=True)
class Entry:
    """Costs are means over the folds. Classifying is on one thread, with the planes at hand."""

    features: str
    classifier: str
    scores: Scores
    training_seconds: float
    seconds_a_megapixel: float
    megabytes: float


def write_ranking_table(path: Path, entries: Sequence[Entry]) -> None:
    """Write a row for each entry."""
    rows = [
        [place, e.features, e.classifier]
        + [getattr(e.scores, name) for name in OVERALL]
        + [getattr(e, name) for name in COSTS]
        for place, e in enumerate(entries, 1)
    ]
    write_sheet(path, [["rank", "features", "classifier", *OVERALL, *COSTS], *rows])


def write_ranking_page(
    path: Path, entries: Sequence[Entry], recipe: Recipe, drawn: Mapping[str, int], method: str
) -> None:
    """Write the grid of the paper's Table 6, each classifier's best as in Table 7, and the list."""
    trained = [entry for entry in entries if entry.features != BUNDLED]
    best = {entry.classifier: entry for entry in reversed(trained)}
    classifiers = sorted(best, key=lambda name: entries.index(best[name]))
    sets = sorted({entry.features for entry in trained}, key=lambda name: (len(name), name))
    by_pair = {(entry.features, entry.classifier): entry for entry in entries}

    def cell(features: str, classifier: str, name: str) -> str:
        entry = by_pair.get((features, classifier))
        text = figure_text(name, getattr(entry.scores, name)) if entry else ""
        return tag("b", text) if entry is best[classifier] else text

    pixels = ", ".join(f"{count:,} {name}" for name, count in drawn.items())
    verdicts = (which_is_better(trained[0].scores, e.scores) for e in entries if e not in trained)
    parts = [
        *(
            tag("p", tag("b", text.replace("The new", "The best new")), class_="note")
            for text in verdicts
        ),
        tag(
            "p",
            "The best that was trained: ",
            tag("b", f"{trained[0].classifier} on {trained[0].features}"),
            f". Validated on {method}, with {', '.join(recipe.bands)} at {recipe.pixel_size:g} m "
            f"(correction: {recipe.correction}). Pixels: {pixels}. The winner's score is a little "
            "flattering, as it was chosen by it.",
        ),
        tag("h2", "Feature sets and classifiers"),
    ]
    for name in OVERALL:
        grid = [[each, *(cell(each, c, name) for c in classifiers)] for each in sets]
        parts.append(table(["features", *classifiers], grid, FIGURES[name]))
    parts.append(tag("h2", "The best of each classifier"))
    for name in classifiers:
        parts += tag("h3", f"{name} on {best[name].features}"), score_tables(best[name].scores)
    rows = [
        [f"{place}. {e.features}", e.classifier]
        + [figure_text(name, getattr(e.scores, name)) for name in OVERALL]
        + [f"{getattr(e, name):.2f}" for name in COSTS]
        for place, e in enumerate(entries, 1)
    ]
    head = ["features", "classifier", *(FIGURES[name] for name in OVERALL), *COSTS.values()]
    parts += tag("h2", "Ranking"), table(head, rows, "By balanced accuracy.")
    write_page(path, "Ranking of features and classifiers", parts)
