"""The report of `train`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from cloudmask_core.masks.scores import Scores
from cloudmask_core.models.model import Model
from cloudmask_core.reports.page import Html, bar, score_tables, table, tag, write_page
from cloudmask_core.summaries import figure_text

MOST_PLANES = 20


def write_training_report(
    path: Path,
    model: Model,
    labelled: Mapping[str, int],
    skipped: Mapping[str, int],
    scores: Scores | None,
    importance: Mapping[str, float],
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
    parts = summary, *validation, *_importance(importance, scores), *_data(model, labelled, skipped)
    write_page(path, "Training report", parts)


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
