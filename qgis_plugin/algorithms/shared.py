"""Fields that several algorithms have."""

from dataclasses import replace

from ..core import choices, tr
from . import fields
from .fields import Field, Form

METRES = (1, 10_000)


def model_filter() -> str:
    """Return the file filter for models."""
    return tr("Cloudmask models (*.cloudmask);;All files (*.*)")


def scene_tip() -> str:
    """Return what a scene may be."""
    return tr(
        "A multi-band raster, a product's zip or MTD_MSIL*.xml, or the path of a .SAFE or of a "
        "folder of band files."
    )


def scene() -> Field:
    """Return the input scene."""
    return fields.raster("INPUT", tr("Sentinel-2 scene"), scene_tip(), option="")


def offset() -> Field:
    """Return the offset, whose choices are named by where the files came from."""
    labels = (
        tr("Automatic (stops if it cannot be sure)"),
        tr("0: Earth Engine, Sentinel Hub, Earth Search, or baseline before 04.00"),
        tr("-1000: ESA or Planetary Computer, baseline 04.00 or later"),
    )
    tip = tr("Since 2022, ESA adds 1000 to every value. Some archives take it off again.")
    return fields.choice("OFFSET", tr("Offset"), tip, choices.OFFSETS, labels)


def reading() -> list[Field]:
    """Return the advanced fields of every algorithm that reads a scene."""
    return fields.advanced(
        fields.text(
            "BANDS",
            tr("Band names, if the raster has none"),
            tr("In the raster's order, such as B02,B03,B04,B08. A dash skips a band."),
        ),
        fields.choice(
            "LEVEL",
            tr("Processing level"),
            tr("Top of atmosphere (L1C) or surface reflectance (L2A)."),
            choices.LEVELS,
            (tr("Automatic"), "L1C", "L2A"),
        ),
        *running(),
    )


def running() -> list[Field]:
    """Return the advanced fields of every algorithm that reads a raster."""
    return fields.advanced(
        fields.number(
            "PIXEL_SIZE",
            tr("Pixel size (m), if not georeferenced"),
            tr("Needed only for a raster without a CRS."),
            None,
            METRES,
        ),
        fields.number("THREADS", tr("Threads"), tr("0 is one a core, up to 8."), 0, (0, 256), True),
    )


def feature_groups(default: str | None, unset: str = "") -> Field:
    """Return the feature groups; `unset` says what an empty field means."""
    groups = "; ".join(f"{letter}: {tr(name)}" for letter, name in choices.FEATURE_GROUPS.items())
    tip = tr("Letters joined by +. {}. {}").format(groups, unset)
    return fields.text("FEATURES", tr("Feature groups"), tip, default)


def use_bands(default: str | None) -> Field:
    """Return the bands to work on."""
    tip = tr("The bands to compute features from; usually B02,B03,B04,B08.")
    return fields.text("USE_BANDS", tr("Bands to use"), tip, default)


def resolution(tip: str) -> Field:
    """Return an optional pixel size."""
    return fields.number("RESOLUTION", tr("Resolution (m)"), tip, None, METRES)


def mask_tip() -> str:
    """Return what a mask may be."""
    return tr(
        "A mask raster, an L2A product (its zip, XML or path) for its SCL, or the path of a Theia "
        "product for MAJA's CLM."
    )


def legend(key: str, label: str) -> list[Field]:
    """Return a drop-down of legends, and an advanced field that amends or replaces it."""
    tip = tr(
        "What the values mean. Cloudmask's own masks and whole products need none. It is never "
        "guessed: 4 is cloud in Fmask, and snow in python-fmask."
    )
    named = fields.choice(key, label, tip, choices.LEGENDS, default=None)
    own = fields.text(
        key.replace("LEGEND", "MAPPING"),
        tr("{}: your own values").format(label),
        tr("Such as 0=clear,1=cloud,2=shadow. With a legend chosen too, these amend it."),
    )

    def read(form: Form) -> list[str]:
        parts = [*named.read(form), *own.read(form)]
        return [",".join(parts)] if parts else []

    return [replace(named, read=read), *fields.advanced(replace(own, read=lambda _: []))]


def grouping(auto: bool = False) -> list[Field]:
    """Return what is flagged, and by how much it grows."""
    values: tuple[str, ...] = choices.GROUPINGS
    labels = [
        tr("Cloud and shadow"),
        tr("Cloud only"),
        tr("Shadow only"),
        tr("Cloud, shadow and snow"),
    ]
    if auto:
        values, labels = ("auto", *values), [tr("What the reference can express"), *labels]
    buffer = tr("Buffer (m)"), tr("Grows the flagged pixels by this distance.")
    dark = tr("Sen2Cor's 2 counts as"), tr("Dark features; since 2022, terrain shadow.")
    unclassified = tr("Sen2Cor's 7 counts as"), tr("Unclassified pixels, often at cloud edges.")
    return [
        fields.choice("GROUPING", tr("Flag"), tr("The rest counts as clear."), values, labels),
        fields.number("BUFFER", *buffer, 0, (0, 20_000)),
        *fields.advanced(
            fields.choice("SCL_DARK", *dark, choices.SCL_DARK),
            fields.choice("SCL_UNCLASSIFIED", *unclassified, choices.SCL_UNCLASSIFIED),
        ),
    ]
