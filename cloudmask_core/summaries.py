"""A job's result in words, for the command and the plugin's log. Standard library only."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]

FIGURES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "kappa": "kappa",
    "users_accuracy": "user's",
    "producers_accuracy": "producer's",
    "f1": "F1",
    "iou": "IoU",
}
OVERALL = ("accuracy", "balanced_accuracy", "kappa")  # those that belong to no one class


def summarise(command: str, result: Result) -> list[str]:
    """Return lines that describe a result in its JSON form."""
    return _DESCRIPTIONS[command](result)


def percent(share: float | None) -> str:
    """Format a share of 1."""
    return "undefined" if share is None else f"{100 * share:.1f} %"


def figure_text(name: str, value: float | None) -> str:
    """Format one of `FIGURES`."""
    return f"{value:.3f}" if name == "kappa" and value is not None else percent(value)


def with_spread(summary: Result, name: str) -> str:
    """Format a mean share, and the standard deviation that stands beside it if there is one."""
    spread = summary[f"{name}_spread"]
    return percent(summary[name]) + ("" if spread is None else f" ± {100 * spread:.1f}")


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    return [
        "  ".join(f"{c!s:{'>' if i else '<'}{widths[i]}}" for i, c in enumerate(row))
        for row in rows
    ]


def _predict(result: Result) -> list[str]:
    def shares(percentages: Result) -> list[str]:
        return [percent(None if share is None else share / 100) for share in percentages.values()]

    names, polygons = result["percentages"], result["polygons"]
    lines = _table(list(zip(names, shares(names))))
    lines.append(f"(of the valid pixels; {result['nodata_percent']:.1f} % of all are nodata)")
    if len(polygons) > 1:
        lines += _table(
            [["polygon", *names], *([n, *shares(p)] for n, p in enumerate(polygons, 1))]
        )
    return lines


def _apply_folder(result: Result) -> list[str]:
    kept = sum(scene["status"] == "kept" for scene in result["scenes"])
    counts = ("masked", result["masked"] - kept), ("kept", kept), ("failed", result["failed"])
    return [*_table(counts), *failures(result)]


def failures(result: Result) -> list[str]:
    """Return lines on the scenes of many that failed, if any did."""
    failed = [scene for scene in result["scenes"] if scene["error"]]
    lines = [f"  {os.path.basename(scene['scene'])}: {scene['error']}" for scene in failed[:5]]
    lines += [f"  and {len(failed) - 5:,} more."] * (len(failed) > 5)
    return (
        [f"{len(failed):,} of {len(result['scenes']):,} scenes failed:", *lines] if failed else []
    )


def _predict_folder(result: Result) -> list[str]:
    zones = [f"Each polygon's clear share: {result['zones']}"] if result["zones"] else []
    return [f"Each scene's percentages: {result['summary']}", *zones, *_apply_folder(result)]


def _uses(result: Result) -> list[str]:
    counts = Counter(scene["status"] for scene in result["scenes"])
    line = "Scenes: " + ", ".join(f"{n:,} {status}" for status, n in counts.items()) + "."
    return [line, *failures(result)]


def _series(result: Result) -> list[str]:
    sizes = f"Zones: {result['zones']:,}. Dates: {result['dates']:,}."
    return [f"{sizes} {result['filled_percent']:.1f} % of the rows have values.", *_uses(result)]


def _composite(result: Result) -> list[str]:
    rows = [
        [
            os.path.basename(each["output"]),
            each["dates"],
            percent(each["never_clear_percent"] / 100),
        ]
        for each in result["composites"]
    ]
    return [*_table([["", "dates", "never clear"], *rows]), *_uses(result)]


def _polygons(result: Result) -> list[str]:
    rows = [[n, f"{c:,}", f"{result['areas'][n] / 1e6:,.2f}"] for n, c in result["counts"].items()]
    return _table([["class", "polygons", "km²"], *rows]) if rows else ["Nothing is flagged."]


def _skipped(result: Result) -> list[str]:
    return [f"Skipped {count:,} {what}." for what, count in result["skipped"].items()]


def _refine(result: Result) -> list[str]:
    rows = [
        [
            name,
            f"{count:,}",
            percent(result["right_before"][name]),
            percent(result["right_after"][name]),
        ]
        for name, count in result["samples"].items()
    ]
    return [*_table([["drawn", "pixels", "right before", "right now"], *rows]), *_skipped(result)]


def _rank(result: Result) -> list[str]:
    rows = [
        [e["features"], e["classifier"], *(figure_text(f, e["scores"][f]) for f in OVERALL)]
        for e in result["entries"][:10]
    ]
    head = ["features", "classifier", *map(FIGURES.get, OVERALL)]
    return [f"The best, on {result['validated_by']}:", *_table([head, *rows])]


def _train(result: Result) -> list[str]:
    counts = [[n, f"{c:,}", f"{result['samples'][n]:,}"] for n, c in result["labelled"].items()]
    lines = _table([["pixels", "labelled", "trained on"], *counts])
    return [*lines, *_skipped(result), *_validation(result), *filter(None, [result["verdict"]])]


def _validation(result: Result) -> list[str]:
    if not result["validation"]:
        return ["Not validated."]
    return _scores(f"Validated on {result['validated_by']}", result["validation"])


def _scores(title: str, scores: Result) -> list[str]:
    rows = [[name, *map(percent, figures.values())] for name, figures in scores["classes"].items()]
    return [
        f"{title}: accuracy {percent(scores['accuracy'])}, "
        f"balanced {percent(scores['balanced_accuracy'])}.",
        *_table([["class", "user's", "producer's", "F1", "IoU"], *rows]),
    ]


def _skipped_photos(result: Result) -> list[str]:
    return [f"Photos skipped: {len(result['skipped']):,}."] if result["skipped"] else []


def _sky_train(result: Result) -> list[str]:
    rows = [[name, *counts] for name, counts in result["photos"].items()]
    lines = _table([["photos", "source", "target"][: len(rows[0])], *rows])
    return [f"{result['method']}.", *lines, *_skipped_photos(result), *_validation(result)]


def _sky_classify(result: Result) -> list[str]:
    judged = _scores("Against their labels", result["scores"]) if result["scores"] else []
    counts = _table([("class", "photos"), *result["photos"].items()])
    return [*counts, *_skipped_photos(result), *judged]


def _sky_evaluate(result: Result) -> list[str]:
    rows = [
        [f"{way['source']} to {way['target']}", *(with_spread(way["half"], n) for n in OVERALL[:2])]
        for way in result["directions"]
    ]
    lines = _table([["", "accuracy", "balanced"], *rows])
    return [f"{result['method']}.", *lines, *_skipped_photos(result)]


def _features(result: Result) -> list[str]:
    return [f"{len(result['planes'])} planes at {result['pixel_size']:g} m."]


def _doctor(result: Result) -> list[str]:
    return [*_table(list(result["versions"].items())), f"{result['python']} can run Cloudmask."]


def _binarize(result: Result) -> list[str]:
    return [f"{result['contaminated_percent']:.1f} % of the valid pixels are flagged."]


def _apply(result: Result) -> list[str]:
    return [f"{result['masked_percent']:.1f} % of the valid pixels were masked."]


def _compare(result: Result) -> list[str]:
    rows = [[name, *map(figure_text, f, f.values())] for name, f in result["ranking"].items()]
    scored = f"Scored {result['scored']:,} pixels or points, {result['scored_percent']:.1f} %"
    return [f"{scored} of the reference.", *_table([["mask", *FIGURES.values()], *rows])]


_DESCRIPTIONS = {
    "apply": _apply,
    "apply_folder": _apply_folder,
    "binarize": _binarize,
    "composite": _composite,
    "polygons": _polygons,
    "series": _series,
    "compare": _compare,
    "doctor": _doctor,
    "features": _features,
    "predict": _predict,
    "predict_folder": _predict_folder,
    "rank": _rank,
    "refine": _refine,
    "sky_classify": _sky_classify,
    "sky_evaluate": _sky_evaluate,
    "sky_train": _sky_train,
    "train": _train,
}
