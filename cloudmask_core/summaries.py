"""A job's result in words, for the command and the plugin's log. Standard library only."""

from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]


def summarise(command: str, result: Result) -> list[str]:
    """Return lines that describe a result in its JSON form."""
    describe = {"predict": _predict, "train": _train, "features": _features, "doctor": _doctor}
    return describe[command](result)


def percent(share: float | None) -> str:
    """Format a share of 1."""
    return "undefined" if share is None else f"{100 * share:.1f} %"


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{c!s:{'>' if i else '<'}{widths[i]}}" for i, c in enumerate(row))
        for row in rows
    ]


def _predict(result: Result) -> list[str]:
    def shares(percentages: Result) -> list[str]:
        return [percent(None if share is None else share / 100) for share in percentages.values()]

    names, polygons = result["percentages"], result["polygons"]
    lines = _table(list(zip(names, shares(names), strict=True)))
    lines.append(f"(of the valid pixels; {result['nodata_percent']:.1f} % of all are nodata)")
    if len(polygons) > 1:
        lines += _table(
            [["polygon", *names], *([n, *shares(p)] for n, p in enumerate(polygons, 1))]
        )
    return lines


def _train(result: Result) -> list[str]:
    drawn = ", ".join(f"{count:,} {name}" for name, count in result["samples"].items())
    lines, scores = [f"Trained on these pixels: {drawn}."], result["validation"]
    if not scores:
        return [*lines, "Not validated."]
    lines.append(
        f"Validated on {result['validated_by']}: accuracy {percent(scores['accuracy'])}, "
        f"balanced {percent(scores['balanced_accuracy'])}."
    )
    rows = [[name, *map(percent, figures.values())] for name, figures in scores["classes"].items()]
    return lines + _table([["class", "user's", "producer's", "F1", "IoU"], *rows])


def _features(result: Result) -> list[str]:
    return [f"{len(result['planes'])} planes at {result['pixel_size']:g} m."]


def _doctor(result: Result) -> list[str]:
    return [*_table(list(result["versions"].items())), f"{result['python']} can run Cloudmask."]
