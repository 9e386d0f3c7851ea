"""The report of `train`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cloudmask_core.arrays import Array
from cloudmask_core.masks.codes import CLASS_COLOURS, CLASS_NAMES, Code
from cloudmask_core.masks.scores import Scores
from cloudmask_core.models.model import Model
from cloudmask_core.reports.imagery import outlined, true_colour, white_of
from cloudmask_core.reports.page import Html, bar, figure, key, score_tables, table, tag, write_page
from cloudmask_core.summaries import figure_text, percent

MOST_PLANES, PICTURE = 20, 560
TIE = 0.01  # of balanced accuracy


class Beside(NamedTuple):
    """Part of a scene in red, green and blue, and its masks by the new and the bundled model."""

    name: str
    colours: Array
    new: Array
    bundled: Array


class Against(NamedTuple):
    """How the bundled model did, if it could mask the scenes."""

    verdict: str | None
    scores: Scores | None
    pictures: Sequence[Beside]


def which_is_better(new: Scores, bundled: Scores) -> str:
    """Say in a sentence how two models' held-out scores compare."""
    ours, theirs = new.balanced_accuracy or 0, bundled.balanced_accuracy or 0
    figures = (
        f"on your held-out labels: {percent(ours)} against {percent(theirs)} balanced accuracy"
    )
    if abs(ours - theirs) < TIE:
        return f"The new model is no better than the bundled one {figures}. Either will do."
    if ours > theirs:
        return f"The new model beats the bundled one {figures}."
    return f"The new model is worse than the bundled one {figures}. Keep or refine that one."


def write_training_report(
    path: Path,
    model: Model,
    labelled: Mapping[str, int],
    skipped: Mapping[str, int],
    scores: Scores | None,
    importance: Mapping[str, float],
    against: Against,
) -> None:
    """Write how a model was made, how well it did, and what it relies on."""
    recipe = model.recipe
    summary = tag(
        "p",
        tag("b", model.classifier),
        f" on features {recipe.groups} of {', '.join(recipe.bands)} at {recipe.pixel_size:g} m, "
        f"with {'no correction' if recipe.correction == 'none' else recipe.correction.upper()}.",
    )
    validation = _validation(model.provenance["validated_by"], scores)
    verdict = against.verdict or "The new model could not be compared with the bundled one."
    parts = [
        tag("p", tag("b", verdict), class_="note"),
        summary,
        *_pictures(against.pictures),
        *validation,
    ]
    if against.scores:
        parts += tag("h3", "The bundled model, on the same pixels"), score_tables(against.scores)
    parts += *_importance(importance, scores), *_data(model, labelled, skipped)
    write_page(path, "Training report", parts)


def _pictures(places: Sequence[Beside]) -> Iterator[Html]:
    shown = {
        code: (name, CLASS_COLOURS[code])
        for code, name in CLASS_NAMES.items()
        if code != Code.GROUND
    }
    yield from (tag("h2", "Both masks"), key(shown)) if places else ()
    for name, colours, *masks in places:
        image, figures = true_colour(colours, white_of(colours), PICTURE), []
        for mask, whose in zip(masks, ("the new model", "the bundled model"), strict=True):
            picture = image
            for code, (_, colour) in shown.items():
                picture = outlined(picture, mask == code, colour, 0.3)
            figures.append(figure(picture, f"{name}: {whose}", "jpeg"))
        yield tag("div", *figures, class_="large")


def _validation(method: str | None, scores: Scores | None) -> Iterator[Html]:
    yield tag("h2", "Validation")
    if not (method and scores):
        yield tag("p", "The model was not validated.", class_="note")
        return
    yield tag(
        "p",
        f"Validated on {method}: each pixel was classified by a model fitted without its part of "
        "the labels. The saved model was then fitted to all of them. Classes were sampled evenly, "
        "so these figures are not weighted by area. "
        f"Kappa is {figure_text('kappa', scores.kappa)}.",
    )
    if "scenes" not in method:
        yield tag("p", "No whole scene was held out: expect less on other scenes.", class_="note")
    yield score_tables(scores)


def _importance(importance: Mapping[str, float], scores: Scores | None) -> Iterator[Html]:
    best = sorted(importance.items(), key=lambda item: -item[1])[:MOST_PLANES]
    most = max([1e-9, *importance.values()])
    rows = [[name, f"{100 * loss:.1f}", bar(loss / most)] for name, loss in best]
    caption = (
        "Points of probability that the true class loses when a plane is shuffled, "
        f"on {'held-out' if scores else 'training'} pixels."
    )
    yield from (tag("h2", "Feature importance"), table(["plane", "loss", ""], rows, caption))


def _data(model: Model, labelled: Mapping[str, int], skipped: Mapping[str, int]) -> Iterator[Html]:
    drawn = model.provenance["samples"]
    yield tag("h2", "Labels")
    rows = [[name, f"{count:,}", f"{drawn[name]:,}"] for name, count in labelled.items()]
    yield table(["class", "labelled", "trained on"], rows, "Pixels at the working size.")
    scenes = [list(scene.values()) for scene in model.provenance["scenes"]]
    yield table(["scene", "labels", "legend"], scenes, "Inputs.")
    if skipped:
        yield table(["what", "count"], list(skipped.items()), "Skipped.")
