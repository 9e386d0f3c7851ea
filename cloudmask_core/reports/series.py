"""The report of a time series: each zone's curves, and a thumbnail of each date."""

import datetime
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.reports.imagery import true_colour
from cloudmask_core.reports.page import Html, figure, tag

WIDTH, HEIGHT, LEFT, TOP, BELOW = 900, 190, 42, 8, 34
COLOURS = ("#2a7d3f", "#2f6fbf", "#a35bb5", "#b8860b", "#1d9a9a", "#777")
REJECTED, OUTLINE, HIDDEN = "#d2452f", (255, 255, 0), (255, 60, 200)
THUMBNAIL, WHITE = 150, 0.35  # pixels; the reflectance that shows as white
STEPS = (1, 2, 3, 6, 12, 24, 60)  # months between labels


def curves(dates: Sequence[str], indices: Sequence[str], zone: str, rows: Array) -> Html:
    """Return a zone's plot. `rows` has each date's clear percentage, and its values or NaN."""
    days = np.array([datetime.date.fromisoformat(date).toordinal() for date in dates])
    first, last, kept = days[0] - 2, days[-1] + 2, ~np.isnan(rows[:, 1])
    values = rows[kept, 1:]
    low = math.floor(5 * min(values.min(initial=0), 0) + 1e-6) / 5
    high = math.ceil(5 * values.max(initial=0.2) - 1e-6) / 5
    bottom = HEIGHT - BELOW

    def x(day: float) -> str:
        return f"{LEFT + (WIDTH - LEFT - 25) * (day - first) / (last - first):.1f}"

    def y(value: float) -> str:
        return f"{bottom - (bottom - TOP) * (value - low) / (high - low):.1f}"

    parts = []
    for value in np.arange(low, high + 0.01, 0.2 * math.ceil((high - low) / 1.6)):
        parts.append(tag("path", d=f"M{LEFT} {y(value)}H{x(last)}", stroke="#e4e8ee"))
        parts.append(tag("text", f"{round(value, 1) + 0:.1f}", x="20", y=y(value), dy="4"))
    for month in _months(first, last):
        place = x(month.toordinal())
        parts.append(tag("path", d=f"M{place} {TOP}V{bottom}", stroke="#e4e8ee"))
        parts.append(tag("text", f"{month:%Y-%m}", x=place, y=str(HEIGHT - 4)))
    for number in np.flatnonzero(~kept).tolist():
        tip = tag("title", f"{dates[number]}: {rows[number, 0]:.0f} % clear")
        parts.append(
            tag(
                "text",
                tip,
                "\N{MULTIPLICATION SIGN}",
                x=x(days[number]),
                y=str(bottom + 13),
                fill=REJECTED,
            )
        )
    keys = []
    for column, name in enumerate(indices):
        colour = COLOURS[column % len(COLOURS)]
        points = {n: (x(days[n]), y(rows[n, 1 + column])) for n in np.flatnonzero(kept).tolist()}
        line = " ".join(map(",".join, points.values()))
        parts.append(tag("polyline", points=line, fill="none", stroke=colour))
        for n, (across, down) in points.items():
            tip = tag("title", f"{dates[n]}: {name} {rows[n, 1 + column]:.3f}")
            parts.append(tag("circle", tip, cx=across, cy=down, r="3", fill=colour))
        keys += [
            " ",
            tag("span", tag("i", style=f"background: {colour}"), name.upper(), class_="key"),
        ]
    title = tag("h3", f"{zone} ", tag("small", f"{kept.sum()} of {len(dates)} dates ", *keys))
    return tag("div", title, tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", class_="wide"))


def _months(first: int, last: int) -> Iterator[datetime.date]:
    start, end = map(datetime.date.fromordinal, (first, last))
    months = range(12 * start.year + start.month, 12 * end.year + end.month)
    step = next((step for step in STEPS if len(months) <= 13 * step), STEPS[-1])
    return (datetime.date(n // 12, n % 12 + 1, 1) for n in months if n % step == 0)


def thumbnail(colours: Planes, hidden: Array, outlines: Array, caption: str) -> Html:
    """Return red, green and blue, with a dot pattern on `hidden` and lines (x0, y0, x1, y1)."""
    image, scale = true_colour(colours, WHITE, THUMBNAIL), THUMBNAIL / max(hidden.shape)
    pixels, covered = np.array(image), np.array(Image.fromarray(hidden).resize(image.size))
    pixels[covered & (np.indices(covered.shape) % 8 < 2).all(axis=0)] = HIDDEN
    pen = ImageDraw.Draw(image := Image.fromarray(pixels))
    for line in (outlines * scale).tolist():
        pen.line(line, OUTLINE)
    return figure(image, caption, "jpeg")
