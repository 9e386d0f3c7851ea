"""Parts of a self-contained HTML page. Everything is escaped unless it is `Html` already."""

import base64
import html
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cloudmask_core import __version__
from cloudmask_core.arrays import Array
from cloudmask_core.io.output import Classes
from cloudmask_core.masks.scores import Scores
from cloudmask_core.summaries import percent

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2733; background: #fff; margin: 2em auto;
  max-width: 76em; padding: 0 1.5em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dbe3 }
table { border-collapse: collapse; margin: .5em 2.5em .8em 0; display: inline-table;
  vertical-align: top }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #e4e8ee }
th { background: #f2f5f9; max-width: 8em; overflow-wrap: anywhere; word-wrap: break-word }
 td:first-child, th:first-child { text-align: left }
caption { text-align: left; color: #566; padding-bottom: .3em }
figure { display: inline-block; margin: 0 .8em .8em 0; width: 17.5em; vertical-align: top }
img { width: 100%; image-rendering: pixelated; border: 1px solid #bbb; background: #eee }
figcaption, small { color: #566; overflow-wrap: anywhere }
i { display: inline-block; width: .9em; height: .9em; margin: 0 .3em -.1em 0;
  border: 1px solid #888 } .key { margin-right: 1.2em; white-space: nowrap }
.bar { width: 16em } .bar div { height: .9em; background: #3b7ec0 }
.sheet figure { width: 11.6em } .sheet img { image-rendering: auto }
.large figure { width: 48% } .large img { image-rendering: auto }
.sheet figcaption { font-size: .8em }
svg { width: 44em; font-size: 11px; text-anchor: middle } polyline { stroke-width: 2 }
svg.wide { width: 100% } h3 { margin: 1em 0 0 } h3 small { font-weight: normal; margin-left: 1em }
.note { background: #fff6dd; padding: .4em .8em }
"""


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, /, *children: object, **attributes: str) -> Html:
    """Return an element. A trailing underscore is dropped from an attribute's name."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    inner = "".join(c if isinstance(c, Html) else html.escape(str(c)) for c in children)
    return Html(f"<{name}{given}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def table(head: Sequence[object], rows: Iterable[Sequence[object]], caption: str = "") -> Html:
    """Return a table."""
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    top = tag("tr", *(tag("th", *_breakable(cell)) for cell in head))
    return tag("table", tag("caption", caption), top, *lines)


def _breakable(cell: object) -> Iterator[object]:
    """Let a long name break after an underscore, or it would run into the next."""
    first, *others = [cell] if isinstance(cell, Html) else str(cell).split("_")
    yield first
    yield from (part for word in others for part in (Html("_<wbr>"), word))


def score_tables(scores: Scores) -> Html:
    """Return a confusion matrix beside the scores of each class."""
    names = list(scores.classes)
    counts = [[n, *(f"{c:,}" for c in row)] for n, row in zip(names, scores.confusion, strict=True)]
    shares = [[name, *map(percent, vars(each).values())] for name, each in scores.classes.items()]
    return tag(
        "div",
        table(["", *names], counts, "Rows: reference. Columns: predicted."),
        table(
            ["", "user's", "producer's", "F1", "IoU"],
            shares,
            f"Accuracy {percent(scores.accuracy)}, balanced {percent(scores.balanced_accuracy)}.",
        ),
    )


def bar(share: float) -> Html:
    """Return a bar whose length is a share of 1."""
    return tag("div", tag("div", style=f"width: {100 * max(share, 0):.0f}%"), class_="bar")


def figure(image: Image.Image, caption: str, kind: str = "png") -> Html:
    """Return a picture that is embedded in the page."""
    image.save(buffer := io.BytesIO(), kind, subsampling=0)  # which keeps thin lines sharp
    source = f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))


def class_figure(codes: Array, classes: Classes, caption: str) -> Html:
    """Return a picture of byte codes; those without a class are transparent."""
    palette = np.zeros((256, 4), np.uint8)
    for code, (_, colour) in classes.items():
        palette[code] = *colour, 255
    image = Image.fromarray(codes)
    image.putpalette(palette.tobytes(), "RGBA")
    return figure(image, caption)


def key(classes: Classes) -> Html:
    """Return the legend of a picture."""
    swatches = (
        tag("span", tag("i", style=f"background: rgb{colour}"), name, " ", class_="key")
        for name, colour in classes.values()
    )
    return tag("p", *(part for swatch in swatches for part in (swatch, " ")))


def write_page(path: Path, title: str, parts: Iterable[Html]) -> None:
    """Write a page that needs no other file."""
    head = tag("head", tag("meta", charset="utf-8"), tag("title", title), tag("style", Html(STYLE)))
    footer = tag("p", tag("small", f"Made by Cloudmask {__version__}."))
    page = tag("html", head, tag("body", tag("h1", title), *parts, footer), lang="en")
    path.write_text(f"<!DOCTYPE html>\n{page}\n", encoding="utf-8", errors="replace")
