"""Fields that several algorithms have."""

from dataclasses import replace

from ..core import choices, tr
from . import fields
from .fields import Field
from .form import Form

METRES = (1, 10_000)


def model_filter() -> str:
    """Return the file filter for models."""
    return tr("Cloudmask models (*.cloudmask);;All files (*.*)")


def scene_tip() -> str:
    """Return what a scene may be."""
    return tr(
        "A multi-band raster, a product's zip or MTD_MSIL*.xml, or the path of a .SAFE, of a "
        "folder of band files or of a STAC item."
    )


def scene() -> list[Field]:
    """Return the input scene, which may be a layer for each band."""
    label = tr("More bands (only if each band is a separate layer)")
    tip = tr("For files such as B02.tif, B03.tif, B04.tif and B08.tif. Choose one of them above.")
    first = fields.raster("INPUT", tr("Sentinel-2 scene"), scene_tip(), option="")
    others = fields.layers("BAND_LAYERS", label, tip, optional=True)

    def read(form: Form) -> list[str]:
        return list(dict.fromkeys([*first.read(form), *others.read(form)]))

    return [replace(first, read=read), replace(others, read=lambda _: [])]


def masking() -> list[Field]:
    """Return what decides a mask."""
    sensitivity = tr("Cloud sensitivity"), tr("From 1 to 99; more finds more cloud.")
    buffer = tr("Buffer (m)"), tr("Grows cloud and shadow by this distance.")
    specks = tr("Smaller specks of cloud or shadow, and gaps in them, are removed.")
    area = tr("Study area"), tr("Percentages are then reported inside these polygons.")
    return [
        offset(),
        model(tr("A model that you trained or refined. If not set, a bundled one.")),
        fields.number("SENSITIVITY", *sensitivity, choices.SENSITIVITY, (1, 99)),
        fields.number("BUFFER", *buffer, 0, (0, 20_000)),
        *fields.advanced(
            fields.number("MIN_AREA", tr("Smallest patch (m²)"), specks, 0, (0, 1e9)),
            resolution(tr("The mask's pixel size. If not set, the scene's own.")),
            fields.extent("EXTENT", tr("Extent"), tr("Masks only this part of the scene.")),
            fields.polygons("STUDY_AREA", *area),
        ),
    ]


def offset() -> Field:
    """Return the offset, whose choices are named by where the files came from."""
    labels = (
        tr("Automatic (stops if it cannot be sure)"),
        tr("0: before baseline 04.00, Earth Engine's HARMONIZED, or Sentinel Hub"),
        tr("-1000: baseline 04.00 or later (2022), with the values as ESA gives them"),
        tr("+1000: the offset was subtracted once too often"),
    )
    tip = tr(
        "Since 2022, ESA adds 1000 to every value. Planetary Computer, Earth Search's Collection 1 "
        "and Earth Engine's collections that are not HARMONIZED keep it. With many scenes, your "
        "choice applies to those whose own offset cannot be told."
    )
    return fields.choice("OFFSET", tr("Offset"), tip, choices.OFFSETS, labels)


def reading() -> list[Field]:
    """Return the advanced fields of every algorithm that reads a scene."""
    return fields.advanced(
        fields.text(
            "BANDS",
            tr("Band names, if the raster has none"),
            tr("In the raster's order, such as B02,B03,B04,B08. A dash skips a band."),
        ),
        fields.number(
            "SCALE",
            tr("Value for a reflectance of 1"),
            tr("Such as 10000 or 65535. If not set, it comes from the scene."),
            None,
            (1e-6, 1e6),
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
        threads(),
    )


def threads() -> Field:
    """Return the number of threads."""
    return fields.number(
        "THREADS", tr("Threads"), tr("0 is one a core, up to 8."), 0, (0, 256), True
    )


def seed() -> Field:
    """Return the random seed."""
    tip = tr("The same seed and inputs give the same result.")
    return fields.number("SEED", tr("Random seed"), tip, 0, (0, 2**31 - 1), True)


def accuracies() -> dict[str, str]:
    """Return the labels of the two usual numeric outputs."""
    return {"ACCURACY": tr("Accuracy"), "BALANCED_ACCURACY": tr("Balanced accuracy")}


def extra_report() -> Field:
    """Return a page that comes beside the main output."""
    page = tr("Report"), tr("HTML files (*.html)")
    return fields.output("REPORT", *page, optional=True, by_default=True)


def feature_groups(default: str) -> Field:
    """Return the feature groups."""
    groups = "; ".join(f"{letter}: {tr(name)}" for letter, name in choices.FEATURE_GROUPS.items())
    tip = tr("Joined by +. {}. If not set, {}.").format(groups, default)
    return fields.text("FEATURES", tr("Feature groups"), tip)


def recipe(size: str) -> list[Field]:
    """Return what else decides the features; `size` is the usual resolution."""
    paper = tr("The paper's: four bands at 60 m, DOS1, S+B+G+M and the patch ResNet.")
    bands = tr("The bands to compute features from. If not set, B02,B03,B04,B08.")
    haze = tr("DOS1 subtracts each band's darkest value, and can erase thin cloud.")
    return fields.advanced(
        fields.choice("PRESET", tr("Preset"), paper, choices.PRESETS),
        fields.text("USE_BANDS", tr("Bands to use"), bands),
        resolution(tr("If not set, {}.").format(size)),
        fields.choice("CORRECTION", tr("Haze correction"), haze, choices.CORRECTIONS, default=None),
    )


def model(tip: str) -> Field:
    """Return an optional model file."""
    return fields.file("MODEL", tr("Model"), tip, model_filter())


def class_field() -> Field:
    """Return the name of a layer's class field."""
    tip = tr("For polygons or points. If not set, the field named class.")
    return fields.advanced(fields.text("FIELD", tr("Class field"), tip))[0]


def drawn_labels(key: str, optional: bool) -> Field:
    """Return labels as polygons or points."""
    tip = tr(
        "Polygons or points whose class field holds cloud, low cloud, high cloud, shadow, clear, "
        "ground, water or snow, or a legend's numbers."
    )
    return fields.drawn(key, tr("Drawn labels"), tip, optional)


def study(samples: int) -> list[Field]:
    """Return the inputs of training and ranking."""
    scenes = tr("Scenes or feature stacks"), scene_tip()
    labels = (
        tr("Or label layers, one for each scene"),
        tr("Rasters, polygons or points, in the order of the scenes."),
    )
    form = tr("Form of the ResNet"), tr("If not set, dense. The paper's is patch, which is slow.")
    drawn = tr("Pixels to train on"), tr("At most this many are drawn from the labels.")
    rounds = tr("Rounds"), tr("Boosting rounds, trees of a forest, or fives of ResNet steps.")
    folds = tr("Validation folds"), tr("0 skips the validation.")
    return [
        fields.layers("INPUT", *scenes, "--scene"),
        drawn_labels("DRAWN", optional=True),
        fields.layers("LABELS", *labels, vectors=True, optional=True),
        *legend("LEGEND", tr("Legend of the labels")),
        class_field(),
        offset(),
        *recipe(tr("the stack's, or {:g} m").format(choices.TRAINING_RESOLUTION)),
        *fields.advanced(
            fields.choice("RESNET_FORM", *form, choices.RESNET_FORMS, default=None),
            fields.number("SAMPLES", *drawn, samples, (100, 5e6), True),
            fields.number("ROUNDS", *rounds, choices.TRAINING_ROUNDS, (1, 1000), True),
            fields.number("FOLDS", *folds, choices.TRAINING_FOLDS, (0, 50), True),
            seed(),
        ),
        *reading(),
    ]


def report() -> Field:
    """Return the main output, a page for the results viewer."""
    return fields.output("OUTPUT", tr("Report"), tr("HTML files (*.html)"))


def table(label: str) -> Field:
    """Return an optional CSV output."""
    return fields.output("TABLE", label, tr("CSV files (*.csv)"), optional=True)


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
