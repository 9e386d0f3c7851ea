"""The fields of a form, made from the core's options. Some options take two fields."""

from collections.abc import Callable
from dataclasses import replace

from qgis.core import QgsProcessingException

from ..core import declaring, legends, tr
from . import fields
from .fields import Field
from .form import Form

Option = declaring.Option
FILTERS = {
    ".cloudmask": "Cloudmask models (*.cloudmask);;All files (*.*)",
    ".csv": "CSV files (*.csv)",
    ".html": "HTML files (*.html)",
    "": "All files (*.*)",
}
MADE_BY_DEFAULT = ("report", "disagreement")


def fields_of(option: Option) -> list[Field]:
    """Return an option's fields. Its key is its name in capitals, unless it has its own."""
    texts = option.key or option.name.upper(), tr(option.label), tr(option.help)
    made = KINDS[option.kind](option, *texts)
    if option.kind != "switch":  # whose flag is its value
        made = [replace(each, option=declaring.flag_of(option.name, option)) for each in made]
    return fields.advanced(*made) if option.advanced else made


def _joined(first: Field, second: Field, join: Callable[[list[str]], list[str]]) -> list[Field]:
    """Return two fields of which the first passes on the values of both."""

    def read(form: Form) -> list[str]:
        return join([*first.read(form), *second.read(form)])

    return [replace(first, read=read), replace(second, read=lambda _: [])]


def _scene(option: Option, key: str, title: str, own_tip: str) -> list[Field]:
    label = tr("More bands (only if each band is a separate layer)")
    tip = tr("For files such as B02.tif, B03.tif, B04.tif and B08.tif. Choose one of them above.")
    others = fields.layers("BAND_LAYERS", label, tip, optional=True)
    return _joined(
        fields.raster(key, title, own_tip), others, lambda paths: list(dict.fromkeys(paths))
    )


def _labels(option: Option, key: str, label: str, tip: str) -> list[Field]:
    if not option.many:
        return [fields.drawn(key, label, tip, optional=False)]
    each = tr("Or label layers, one for each scene"), tr("In the order of the scenes.")
    drawn = fields.drawn("DRAWN", tr("Drawn labels"), tip, optional=True)
    return [drawn, fields.layers(key, *each, vectors=True, optional=True)]


def _legend(option: Option, key: str, label: str, tip: str) -> list[Field]:
    own = fields.text(
        key.replace("LEGEND", "MAPPING"),
        tr("{}: your own values").format(label),
        tr("Such as 0=clear,1=cloud,2=shadow. With a legend chosen too, these amend it."),
    )
    named = fields.choice(key, label, tip, {name: name for name in legends.LEGENDS}, None)
    return _joined(named, fields.advanced(own)[0], lambda parts: [",".join(parts)] if parts else [])


def _photos(option: Option, key: str, label: str, tip: str) -> list[Field]:
    listing = tr("A CSV file or a layer with each photo's path in the field file, and its class.")
    folder = fields.folder(key, tr("{}: a folder").format(label), tip)
    table = fields.listing(f"{key}_LAYER", tr("{}: or a table or layer").format(label), listing)

    def only_one(given: list[str]) -> list[str]:
        if given[1:] or (option.required and not given):
            message = tr("{}: choose a folder, or else a table or layer.")
            raise QgsProcessingException(message.format(label))
        return given

    return _joined(folder, table, only_one)


def _number(option: Option, key: str, label: str, tip: str) -> list[Field]:
    lowest, highest = option.limits or (0, 0)
    limits = 0 if option.off else lowest, highest
    return [fields.number(key, label, tip, option.default, limits, option.kind == "integer")]


def _choice(option: Option, key: str, label: str, tip: str) -> list[Field]:
    labels = {word: tr(text) for word, text in (option.choices or {}).items()}
    return [fields.choice(key, label, tip, labels, option.default, option.many)]


def _output(option: Option, key: str, label: str, tip: str) -> list[Field]:
    if not option.suffix:
        return [fields.output_folder(key, label)]
    if option.suffix == ".gpkg":
        return [fields.output_layer(key, label, option.required)]
    file_filter = "" if option.suffix == ".tif" else tr(FILTERS[option.suffix])
    return [
        fields.output(key, label, file_filter, not option.required, option.name in MADE_BY_DEFAULT)
    ]


KINDS: dict[str, Callable[[Option, str, str, str], list[Field]]] = {
    "scene": _scene,
    "scenes": lambda option, key, label, tip: [
        fields.layers(key, label, tip, optional=not option.required)
    ],
    "mask": lambda option, key, label, tip: [fields.raster(key, label, tip, not option.required)],
    "masks": lambda option, key, label, tip: [
        fields.layers(key, label, tip, optional=not option.required)
    ],
    "references": lambda option, key, label, tip: [fields.layers(key, label, tip, vectors=True)],
    "labels": _labels,
    "legend": _legend,
    "photos": _photos,
    "polygons": lambda option, key, label, tip: [fields.polygons(key, label, tip)],
    "extent": lambda option, key, label, tip: [fields.extent(key, label, tip)],
    "file": lambda option, key, label, tip: [
        fields.file(key, label, tip, tr(FILTERS[option.suffix]), not option.required)
    ],
    "text": lambda option, key, label, tip: [fields.text(key, label, tip, option.default)],
    "switch": lambda option, key, label, tip: [
        fields.switch(key, label, tip, option.default, declaring.flag_of(option.name, option))
    ],
    "date": lambda option, key, label, tip: [fields.date(key, label, tip)],
    "crs": lambda option, key, label, tip: [fields.crs(key, label, tip)],
    "field": lambda option, key, label, tip: [fields.attribute(key, label, tip, option.of.upper())],
    "folder": lambda option, key, label, tip: [fields.folder(key, label, tip)],
    "number": _number,
    "integer": _number,
    "choice": _choice,
    "output": _output,
    "python": lambda *_: [],
}
