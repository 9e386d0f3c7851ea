"""Fields that the algorithms for sky photos share."""

from dataclasses import replace

from qgis.core import QgsProcessingException

from ..core import choices, tr
from . import fields, shared
from .fields import Field
from .form import Form


def photos(key: str, label: str, tip: str, option: str, needed: bool) -> list[Field]:
    """Return a folder, and in its place a table or layer that lists photos."""
    listing = tr("A CSV file or a layer with each photo's path in the field file, and its class.")
    folder = fields.folder(key, tr("{}: a folder").format(label), tip)
    table = fields.listing(f"{key}_LAYER", tr("{}: or a table or layer").format(label), listing)

    def read(form: Form) -> list[str]:
        given = [*folder.read(form), *table.read(form)]
        if given[1:] or (needed and not given):
            message = tr("{}: choose a folder, or else a table or layer.")
            raise QgsProcessingException(message.format(label))
        return given

    return [replace(folder, read=read, option=option), replace(table, read=lambda _: [])]


def reading(circle: str) -> list[Field]:
    """Return the advanced fields for reading photos; `circle` says what no circle means."""
    fisheye = tr("Keeps a centred disc, whose diameter is this share of the shorter side.")
    return fields.advanced(
        fields.number("CIRCLE", tr("Fisheye circle (%)"), f"{fisheye} {circle}", None, (0, 200)),
        fields.text("PATH_FIELD", tr("Path field"), tr("Of a table or layer. If not set, file.")),
        fields.text("FIELD", tr("Class field"), tr("Of a table or layer. If not set, class.")),
        shared.threads(),
    )


def study(target_needed: bool) -> list[Field]:
    """Return the inputs of training and evaluating."""
    layout = tr("A folder that holds a folder of photos for each class.")
    methods = tr("Most accurate: DINOv2 with a linear head"), tr("The paper's: TDLBP + WML")
    method = tr("Method"), tr("Both need Cloudmask to be set up with deep learning.")
    usual = tr("If not set, the method's.")
    weights = tr("VGG weights"), tr("If not set, they are downloaded once.")
    layers = tr("VGG convolutions"), tr("One or more, such as 3,4.")
    parts = tr("Part summing maps (K)"), tr("1, 2, 4, 8, 16, 32 or 64.")
    rank = tr("Eigenvectors (r)"), tr("How many ML and WML keep.")
    form = tr("Form of ML and WML"), tr("As printed in the paper, or corrected; auto tries both.")
    tune = tr("Epochs of fine-tuning VGG"), tr("Each takes minutes without a GPU.")
    circle = tr("The old camera's circle (%)"), tr("If it differs from the new one's; 0 is none.")
    scaling = tr("Histograms"), tr("As counts, as shares of each region, or as their square root.")
    backbone = tr("Network of TDLBP"), tr("The paper uses VGG-19.")
    return [
        *photos("SOURCE", tr("Old camera"), layout, "--source", needed=True),
        *photos("TARGET", tr("New camera"), layout, "--target", target_needed),
        fields.choice("PRESET", *method, choices.PRESETS, methods),
        *fields.advanced(
            fields.choice("DESCRIPTOR", tr("Descriptor"), usual, choices.DESCRIPTORS, default=None),
            fields.choice("METRIC", tr("Metric"), usual, choices.METRICS, default=None),
            fields.choice("BACKBONE", *backbone, choices.BACKBONES),
            fields.file("WEIGHTS", *weights, tr("Weights (*.pth *.safetensors)")),
            fields.text("LAYERS", *layers, choices.SKY_LAYERS),
            fields.number("PARTS", *parts, choices.SKY_PARTS, (1, 64), True),
            fields.choice("SCALING", *scaling, choices.SCALINGS),
            fields.number("RANK", *rank, choices.SKY_RANK, (1, 10_000), True),
            fields.choice("WML_FORM", *form, choices.WML_FORMS),
            fields.number("FINE_TUNE", *tune, 0, (0, 100), True),
            shared.seed(),
            fields.number("SOURCE_CIRCLE", *circle, None, (0, 200)),
        ),
        *reading(tr("If not set, the whole photo is used.")),
    ]
