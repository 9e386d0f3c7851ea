"""Write docs/options.md from the options' declarations: python -m scripts.write_reference"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cloudmask_core import options
from cloudmask_core.declaring import Option, Options, flag_of

INTRODUCTION = """# Options

Made from `cloudmask_core/options.py` by `python -m scripts.write_reference`.

In Python, an option is the keyword in the first column. On the command line it has `--` before it
and hyphens for underscores, and in Processing it is in capitals, unless its row says otherwise.
"""
SHARED: dict[str, type[Options]] = {
    "Every job": options.RunOptions,
    "Reading a scene": options.SceneOptions,
}


def _table(declared: Iterable[Option]) -> Iterator[str]:
    yield from ("| Option | In QGIS | Values | Default | Meaning |", "| --- " * 5 + "|")
    for each in declared:
        flag = flag_of(each.name, each)
        names = [each.name, *[flag] * bool(each.flag), *[each.key] * bool(each.key)]
        values = ", ".join(f"`{word}`" for word in each.choices or ())
        if each.limits:
            values = "0, or " * each.off + "{:.12g} to {:.12g}".format(*each.limits)
        if each.kind == "legend":
            values = "a [legend](masking.md#legends)"
        default = ", ".join(each.default) if isinstance(each.default, tuple) else each.default
        default = "required" if each.required else "" if callable(default) else default
        spelt = ", ".join(f"`{name}`" for name in names)
        meaning = each.help + " Give one or more." * each.many
        cells = spelt, each.label, values or each.suffix, default, meaning
        yield "| " + " | ".join("" if cell is None else str(cell) for cell in cells) + " |"


def reference() -> str:
    """Return the page."""
    lines, shown = [INTRODUCTION], list[Option]()
    jobs: dict[str, type[Options]] = options.JOBS | {
        "mask_array": options.MaskArray,
        "mask_xarray": options.MaskXarray,
    }
    for title, kind in (SHARED | jobs).items():
        lines += [f"## {title}", ""]
        if title in jobs:
            scenes = " It also takes the options for [reading a scene](#reading-a-scene)."
            lines += [f"{kind.__doc__}{scenes * issubclass(kind, options.SceneOptions)}", ""]
        own = [each for each in kind.declared.values() if each not in shown]
        shown += own if title in SHARED else []
        scene_only = [] if issubclass(kind, options.SceneOptions) else ["pixel_size"]
        own += [kind.declared[name] for name in scene_only if name in kind.declared]
        lines += [*_table(own), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/options.md").write_text(reference(), "utf-8")
