"""The reports of the three sky jobs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.masks.scores import Scores
from cloudmask_core.reports.page import Html, bar, figure, score_tables, table, tag, write_page
from cloudmask_core.sky.model import SkyModel
from cloudmask_core.sky.photos import read_photo
from cloudmask_core.summaries import percent, with_spread

MOST_SKIPPED = 200
LINES = {"accuracy": "#3b7ec0", "balanced_accuracy": "#d9822b"}


class Shown(NamedTuple):
    """A photo on a contact sheet, with the class that it was given and its true one, if known."""

    path: Path
    circle: float
    said: str
    confidence: float
    truth: str | None


@dataclass(frozen=True)
class Summary:
    """Means and standard deviations over the draws. One draw has no spread."""

    accuracy: float
    accuracy_spread: float | None
    balanced_accuracy: float
    balanced_accuracy_spread: float | None

    @classmethod
    def of(cls, figures: Array) -> Summary:
        """Summarise rows of plain and balanced accuracy."""
        means = figures.mean(axis=0).tolist()
        spreads = figures.std(axis=0, ddof=1).tolist() if len(figures) > 1 else [None, None]
        return cls(means[0], spreads[0], means[1], spreads[1])


@dataclass(frozen=True)
class Direction:
    """`half` is the protocol's own result, and `curve` that by labelled photos a class.

    `forms` counts the draws that chose each form of ML or WML. `pooled` adds up the draws' tests.
    """

    source: str
    target: str
    draws: int
    half: Summary
    curve: dict[int, Summary]
    forms: dict[str, int]
    pooled: Scores | None


def write_training(
    path: Path,
    model: SkyModel,
    scores: Scores | None,
    mistakes: Sequence[Shown],
    skipped: Mapping[str, str],
) -> None:
    """Write how a model was made, and how it did on photos that were held out."""
    made = model.provenance
    parts = [tag("p", f"{made['method']}."), _counts(made["views"], made["photos"])]
    parts.append(tag("h2", "Validation"))
    if scores:
        text = (
            f"Validated on {made['validated_by']}; the saved model was then fitted to all. Photos "
            "taken minutes apart look alike, so with a time series expect less on other days."
        )
        parts += tag("p", text), *_judgement(scores, mistakes)
    else:
        parts.append(tag("p", "Too few photos to hold any out.", class_="note"))
    write_page(path, "Sky model", [*parts, *_skipped(skipped)])


def write_classification(
    path: Path,
    counts: Mapping[str, int],
    scores: Scores | None,
    mistakes: Sequence[Shown],
    unsure: Sequence[Shown],
    skipped: Mapping[str, str],
) -> None:
    """Write the classes found, how they agree with any labels, and the least certain photos."""
    rows = [[name, f"{n:,}", bar(n / max(counts.values()))] for name, n in counts.items()]
    parts = [table(["class", "photos", ""], rows)]
    if scores:
        text = f"{scores.total:,} photos came with a class. Any that trained the model flatter it."
        parts += tag("h2", "Against the labels"), tag("p", text), *_judgement(scores, mistakes)
    parts += tag("h2", "Least certain"), _sheet(unsure)
    write_page(path, "Classified sky photos", [*parts, *_skipped(skipped)])


def write_evaluation(
    path: Path,
    method: str,
    views: Sequence[str],
    counts: Mapping[str, Sequence[int]],
    sections: Sequence[tuple[Direction, Sequence[Shown]]],
    skipped: Mapping[str, str],
) -> None:
    """Write both directions of the protocol."""
    text = (
        f"{method}. Each draw trains on all of one camera and half of each class of the other, and "
        f"tests on the other half. Figures are the mean ± the standard deviation of "
        f"{sections[0][0].draws} draws."
    )
    rows = [[f"{d.source} to {d.target}", *_figures(d.half)] for d, _ in sections]
    parts = [tag("p", text), table(["", "accuracy", "balanced"], rows), _counts(views, counts)]
    for direction, mistakes in sections:
        parts.append(tag("h2", f"{direction.source} to {direction.target}"))
        if direction.forms:
            chosen = "; ".join(f"{form} in {n}" for form, n in direction.forms.items())
            parts.append(tag("p", f"What validation chose, by draws: {chosen}."))
        if direction.curve:
            points = {str(n): each for n, each in direction.curve.items()} | {
                "half": direction.half
            }
            rows = [[name, *_figures(each)] for name, each in points.items()]
            caption = f"By labelled photos a class from {direction.target}."
            parts += table(["photos", "accuracy", "balanced"], rows, caption), _curve(points)
        if direction.pooled:
            parts += tag("h3", "All draws together"), *_judgement(direction.pooled, mistakes)
    write_page(path, "Sky photos across cameras", [*parts, *_skipped(skipped)])


def _figures(summary: Summary) -> list[str]:
    return [with_spread(vars(summary), name) for name in LINES]


def _counts(views: Sequence[str], counts: Mapping[str, Sequence[int]]) -> Html:
    return table(["photos", *views], [[name, *each] for name, each in counts.items()])


def _judgement(scores: Scores, mistakes: Sequence[Shown]) -> Iterator[Html]:
    yield score_tables(scores)
    if mistakes:
        yield tag("h3", "The most confident mistakes")
        yield _sheet(mistakes)


def _sheet(photos: Sequence[Shown]) -> Html:
    figures = []
    for path, circle, said, confidence, truth in photos:
        caption = f"{said} ({percent(confidence)})" + (f", labelled {truth}" if truth else "")
        with suppress(CloudmaskError):  # it was readable a moment ago
            image = Image.fromarray(read_photo(path, circle).pixels)
            figures.append(figure(image, f"{caption} in {path.name}", "jpeg"))
    return tag("div", *figures, class_="sheet")


def _skipped(skipped: Mapping[str, str]) -> Iterator[Html]:
    if skipped:
        rows = [[Path(file).name, cause] for file, cause in islice(skipped.items(), MOST_SKIPPED)]
        yield tag("h2", "Skipped")
        yield table(["photo", "cause"], rows, f"{len(skipped):,} in all.")


def _curve(points: Mapping[str, Summary]) -> Html:
    """Draw both accuracies from 0 to 100 %, with the points evenly spaced."""
    xs, parts = [60 + 360 * n / (len(points) - 1) for n in range(len(points))], []
    for share in 0, 0.25, 0.5, 0.75, 1:
        y = 210 - 200 * share
        parts.append(tag("path", d=f"M45 {y}H435", stroke="#e4e8ee"))
        parts.append(tag("text", f"{share:.0%}", x="20", y=f"{y + 4}"))
    parts += [tag("text", name, x=f"{x}", y="228") for x, name in zip(xs, points, strict=True)]
    for number, (name, colour) in enumerate(LINES.items()):
        ys = [210 - 200 * getattr(each, name) for each in points.values()]
        line = " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        parts.append(tag("polyline", points=line, fill="none", stroke=colour))
        where = {"x": "370", "y": f"{180 + 18 * number}", "fill": colour}
        parts.append(tag("text", name.replace("_", " "), **where))
    return tag("svg", *parts, viewBox="0 0 440 235", role="img")
