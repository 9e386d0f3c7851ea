"""Each option, once: the functions, the command, the forms and the manual are all made from here.

The plugin loads this file in QGIS's own Python, so it and all that it imports use only the standard
library. A class whose name ends in Options is a group; each of the others is a job.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from .declaring import Options, option, required
from .sensors.missions import DEFAULT_BANDS, SENSORS
from .timeseries.indices import INDICES
from .timeseries.methods import METHODS

if TYPE_CHECKING:
    from datetime import date
    from typing import TypeAlias

    from rasterio.io import DatasetReader

    from .features.recipe import Recipe

    Path: TypeAlias = str | PathLike[str]
    Input: TypeAlias = Path | DatasetReader

FEATURE_GROUPS = {
    "S": "the bands",
    "B": "bilateral filter",
    "G": "GLCM textures",
    "M": "opening and closing",
    "C": "indices and wide context",
    "N": "the bundled network's class scores",
    "Deep": "288 activations of a small ResNet",
}
STACK_FEATURES, TRAINING_FEATURES = "S+B+G+M", "S+N"
TRAINING_FEATURES_OF_ANY_BANDS = "S+C"  # N needs the default bands
TRAINING_RESOLUTION = 30.0
CLASSIFIERS = ("xgboost", "rf", "svm", "resnet")
CORRECTIONS, RESNET_FORMS, LEVELS = ("none", "dos1"), ("dense", "patch"), ("l1c", "l2a")
DESCRIPTORS = ("dinov2", "tdlbp", "dlbp", "lbp", "dinov2+tdlbp")
METRICS = ("linear", "wml", "ml", "chi2")
BACKBONES, SCALINGS = ("vgg19", "vgg16"), ("counts", "shares", "root")
CIRCLES = (10, 200)  # per cent of the shorter side; some fisheyes overflow it

LIBRARIES = (  # what the jobs import, the extras aside
    *("numpy", "numba", "rasterio", "onnx", "onnxruntime", "xgboost", "sklearn", "scipy"),
    *("pyogrio", "shapely", "defusedxml", "bs4", "filelock", "PIL", "threadpoolctl", "tqdm"),
)
# Whoever starts the command may set this variable to a word of its own. The folders of unfinished
# outputs then carry that word, and can be found after the process is killed.
RUN_VARIABLE, STAGING_PREFIX = "CLOUDMASK_RUN", ".cloudmask-"
SCRATCH_PREFIX = "cloudmask-"  # of the temporary folder that the plugin gives a process
SCENE_FILES = (  # what a file picker offers
    *("*.tif", "*.tiff", "*.jp2", "*.vrt", "*.img", "*.bsq", "*.bil", "*.bip", "*.dat", "*.zip"),
    *("*.tar", "*.tar.gz", "*.tgz", "*.nc", "*.nc4", "*.dim", "*.json", "*.geojson", "*.safe"),
    *("MTD_*.xml", "*_MTL.txt", "*_MTL.xml", "*_MTL.json"),
)

_SCENE = "A Sentinel-2, Landsat or HLS product, band files, a STAC item, a cube or a raster."
_MASK = "A mask raster, or a product that holds one: SCL, QA_PIXEL, HLS's Fmask or MAJA's CLM."
_PHOTOS = "A folder with a folder of photos for each class, or a table or layer of file and class."
_GROUPS = "Letters, joined by + as in S+N. " + "; ".join(
    f"{k}: {name}" for k, name in FEATURE_GROUPS.items()
)
_UNSET = ". If not set, "
_LEGEND = (
    "What the values mean: a name, or a mapping such as 0=clear,1=cloud. It is never guessed, but "
    "Cloudmask's own masks and whole products need none."
)
_GROUPINGS = {
    "contaminated": "Cloud and shadow",
    "cloud": "Cloud only",
    "shadow": "Shadow only",
    "with-snow": "Cloud, shadow and snow",
}
_OFFSETS = {
    "auto": "Automatic (asks only if it matters and cannot be told)",
    "0": "0: before baseline 04.00, Earth Engine's HARMONIZED, or Sentinel Hub",
    "-1000": "-1000: baseline 04.00 or later (2022), with the values as ESA gives them",
    "1000": "+1000: the offset was subtracted once too often",
}


def _output(label: str, suffix: str, help: str = "The file to write.", **details: Any) -> Any:
    return option("output", label, help, suffix=suffix, **details)


def _rare(kind: str, label: str, help: str, default: Any = None, **details: Any) -> Any:
    return option(kind, label, help, default, advanced=True, **details)


def _number(label: str, help: str, limits: Any, default: Any = None, **details: Any) -> Any:
    return _rare("number", label, help, default, limits=limits, **details)


def _integer(label: str, help: str, limits: Any, default: Any = None, **details: Any) -> Any:
    return _rare("integer", label, help, default, limits=limits, **details)


def _choice(label: str, help: str, choices: Any, default: Any = None) -> Any:
    return _rare("choice", label, help, default, choices=choices)


SCENE = option("scene", "Scene", f"{_SCENE} Or one file for each band.", flag="", key="INPUT")
MASK = option("mask", "Mask", _MASK)
LABELS = option(
    "labels",
    "Labels",
    "Polygons, points or a raster, whose classes are words or a legend's numbers.",
)
LEGEND = option("legend", "Legend", _LEGEND)
FIELD = _rare("text", "Class field", f"The field that holds the class{_UNSET}the one named class.")
MODEL = option(
    "file", "Model", f"One that you trained or refined{_UNSET}a bundled one.", suffix=".cloudmask"
)
REPORT = _output("Report", ".html")
RESOLUTION = _number("Resolution (m)", f"The mask's pixel size{_UNSET}the scene's.", (1, 10_000))
BUFFER = option(
    "number", "Buffer (m)", "Grows cloud and shadow by this distance.", 0, limits=(0, 20_000)
)
USE_BANDS = _rare(
    "text",
    "Bands to use",
    f"The bands that features are computed from{_UNSET}{','.join(DEFAULT_BANDS)}.",
)
FEATURES = option("text", "Feature groups", f"{_GROUPS}{_UNSET}{STACK_FEATURES}.")
GROUPING = option(
    "choice",
    "What counts as not clear",
    "The rest counts as clear.",
    "contaminated",
    choices=_GROUPINGS,
)
CLASSIFIER = option(
    "choice",
    "Classifier",
    "XGBoost masks fastest.",
    "xgboost",
    choices={
        "xgboost": "XGBoost",
        "rf": "Random forest",
        "svm": "Linear SVM",
        "resnet": "ResNet (needs torch)",
    },
)
SAMPLES = _integer(
    "Pixels to train on", "At most this many are drawn from the labels.", (100, 5e6), 200_000
)
SEED = _integer("Random seed", "The same seed and inputs give the same result.", (0, 2**31 - 1), 0)
ACROSS_DATES = option(
    "switch",
    "Check across dates",
    "Compares each date with its clear neighbours in time, to find more haze and shadow.",
    False,
)
ID_FIELD = option(
    "field",
    "Identifier field",
    f"The field that names each polygon{_UNSET}one whose values all differ.",
    of="zones",
)
TARGET = option("photos", "New camera", _PHOTOS)
CIRCLE = _number(
    "Fisheye circle (%)",
    "Keeps a centred disc, whose diameter is this share of the shorter side; 0 keeps all.",
    CIRCLES,
    off=True,
    bare=100.0,
)


def _no_progress(done: float) -> None:
    pass


class RunOptions(Options):
    """What every job takes."""

    threads: int | None = _integer(
        "Threads", f"How many to use{_UNSET}or 0, one for each core, up to 8.", (0, 256)
    )
    progress: Callable[[float], None] = option(
        "python", "", "A function, called with the fraction that is done.", _no_progress
    )


class RasterOptions(RunOptions):
    """For reading any raster."""

    pixel_size: float | None = _number(
        "Pixel size (m), if not georeferenced",
        "Needed only for a raster without a CRS.",
        (0.1, 10_000),
    )


class SceneOptions(RasterOptions):
    """What a user may say about a scene whose files do not."""

    offset: str | int = option(
        "choice",
        "ESA's +1000 offset",
        "Since 2022, ESA adds 1000 to every value. Planetary Computer, Earth Search's Collection 1 "
        "and Earth Engine's collections that are not HARMONIZED keep it. With many scenes, your "
        "choice applies only to those whose files do not show their offset.",
        "auto",
        choices=_OFFSETS,
    )
    bands: str | Sequence[str] | None = _rare(
        "text",
        "Band names, if the raster has none",
        f"In the raster's order, such as {','.join(DEFAULT_BANDS)}. A dash skips a band.",
    )
    scale: float | None = _number(
        "Value for a reflectance of 1",
        f"Such as 10000 or 65535; its inverse means the same{_UNSET}it comes from the scene.",
        (1e-6, 1e6),
    )
    level: str = _choice(
        "Processing level",
        "Top of atmosphere (L1C) or surface (L2A). A model trained on one refuses the other.",
        {"auto": "Automatic", **{level: level.upper() for level in LEVELS}},
        "auto",
    )
    sensor: str = _choice(
        "Sensor",
        "The sensor whose band numbers the file uses. Set it if the file's name is misleading.",
        {"auto": "Automatic", **{k: s.title for k, s in SENSORS.items() if s.roles}},
        "auto",
    )


class ModelOptions(SceneOptions):
    """What decides a mask."""

    model: Path | None = MODEL
    sensitivity: float = option(
        "number",
        "Cloud sensitivity",
        "A higher value finds more cloud. It multiplies the odds of cloud by s / (100 - s).",
        50,
        limits=(1, 99),
    )
    buffer: float = BUFFER
    min_area: float = _number(
        "Smallest patch (m²)",
        "Smaller specks of cloud or shadow, and gaps in them, are removed before the buffer.",
        (0, 1e9),
        0,
    )
    quick: bool = option(
        "switch",
        "Quick",
        "Works at 40 m in place of 30 m. A .SAFE product then takes under half the time.",
        False,
        advanced=True,
    )


class MaskingOptions(ModelOptions):
    """For a mask that is handed over."""

    resolution: float | None = RESOLUTION


class AreaOptions(MaskingOptions):
    """For masking part of a scene."""

    extent: str | Sequence[float] | None = _rare(
        "extent",
        "Extent",
        "Masks only this area: xmin,xmax,ymin,ymax, and perhaps a CRS such as [EPSG:4326].",
    )


class PredictOptions(AreaOptions):
    """For masking files."""

    study_area: Path | None = _rare(
        "polygons",
        "Study area",
        "Percentages are then of the pixels inside these polygons, together and for each.",
    )


class ClusterOptions(RunOptions):
    """For work on many scenes."""

    scheduler: str | None = _rare(
        "text",
        "Dask scheduler",
        "Its address, for many scenes. The workers must see the same paths.",
    )


class CheckOptions(ModelOptions, ClusterOptions):
    """For masking many dates of one place."""

    across_dates: bool = ACROSS_DATES


class SeasonOptions(CheckOptions):
    """For joining many dates of one place."""

    start: str | date | None = option(
        "date",
        "From",
        f"The first date, such as 2020-06-01{_UNSET}the earliest.",
        flag="--from",
        key="FROM",
    )
    end: str | date | None = option(
        "date", "To", f"The last date{_UNSET}the latest.", flag="--to", key="TO"
    )
    across_dates: bool = ACROSS_DATES.but(default=True, advanced=True)


class MaskOptions(RasterOptions):
    """For reading a mask of any program's."""

    scl_dark: str = _choice(
        "Sen2Cor's 2 counts as",
        "Dark features; since 2022, terrain shadow.",
        ("clear", "shadow", "nodata"),
        "clear",
    )
    scl_unclassified: str = _choice(
        "Sen2Cor's 7 counts as",
        "Unclassified pixels, often at cloud edges.",
        ("clear", "cloud", "nodata"),
        "clear",
    )


class FlagOptions(MaskOptions):
    """For cutting a mask in two."""

    legend: str | None = LEGEND
    grouping: str = GROUPING
    buffer: float = BUFFER.but(help="Grows the flagged pixels by this distance.")


class ApplyOptions(FlagOptions, ModelOptions):
    """For copying a scene less what is flagged."""

    use_bands: str | Sequence[str] | None = USE_BANDS.but(
        label="Bands to keep", help=f"The bands of a product to copy{_UNSET}all."
    )
    model: Path | None = MODEL.but(
        help=f"Used if no mask is given{_UNSET}a bundled one.", advanced=True
    )
    sensitivity: float = ModelOptions.declared["sensitivity"].but(advanced=True)


class RecipeOptions(SceneOptions):
    """What decides the features. One that is not set is left to the preset, or else to the job."""

    preset: str = _choice(
        "Preset",
        "The paper's is four bands at 60 m, DOS1, S+B+G+M and the patch ResNet. Options overrule "
        "it.",
        ("default", "paper"),
        "default",
    )
    use_bands: str | Sequence[str] | None = USE_BANDS
    resolution: float | None = RESOLUTION.but(
        help=f"The pixel size{_UNSET}{TRAINING_RESOLUTION:g} m, or for a stack the scene's."
    )
    correction: str | None = _choice(
        "Haze correction",
        "DOS1 subtracts each band's darkest value, and can erase thin cloud.",
        CORRECTIONS,
    )


class StudyOptions(RecipeOptions):
    """For learning from labelled scenes."""

    legend: str | Sequence[str | None] | None = LEGEND.but(label="Legend of the labels", many=True)
    field: str | None = FIELD
    resnet_form: str | None = _choice(
        "Form of the ResNet", f"The paper's is patch, which is slow{_UNSET}dense.", RESNET_FORMS
    )
    samples: int = SAMPLES
    rounds: int = _integer(
        "Rounds",
        "Boosting rounds, or trees in a forest. With more, a ResNet trains for longer.",
        (1, 1000),
        100,
    )
    folds: int = _integer("Validation folds", "0 skips the validation.", (2, 50), 3, off=True)
    seed: int = SEED


class PhotoOptions(RunOptions):
    """For reading photos."""

    circle: float | None = CIRCLE
    path_field: str | None = _rare(
        "text", "Path field", f"The field that holds the path{_UNSET}the one named file."
    )
    field: str | None = FIELD


class SkyOptions(PhotoOptions):
    """The method for sky photos."""

    preset: str = option(
        "choice",
        "Method",
        "The paper's needs deep learning in set-up. The options below overrule it.",
        "default",
        choices={
            "default": "Most accurate: DINOv2 with a linear head",
            "paper": "The paper's: TDLBP + WML",
        },
    )
    descriptor: str | None = _choice(
        "Descriptor", f"dlbp and tdlbp need torch{_UNSET}the method's.", DESCRIPTORS
    )
    metric: str | None = _choice(
        "Metric", f"All but linear take the nearest neighbour{_UNSET}the method's.", METRICS
    )
    backbone: str = _choice("Network of TDLBP", "The paper uses VGG-19.", BACKBONES, "vgg19")
    weights: Path | None = _rare(
        "file", "VGG weights", f"A .pth or .safetensors file{_UNSET}they are downloaded once."
    )
    layers: str | int | Sequence[int] = _rare(
        "text", "VGG convolutions", "One or more, such as 3,4.", "4"
    )
    parts: int = _integer("Part summing maps (K)", "1, 2, 4, 8, 16, 32 or 64.", (1, 64), 8)
    scaling: str = _choice(
        "Histograms",
        "As counts, as fractions of each region (shares), or as their square root.",
        SCALINGS,
        "counts",
    )
    rank: int = _integer("Eigenvectors (r)", "How many ML and WML keep.", (1, 10_000), 150)
    wml_form: str = _choice(
        "Form of ML and WML",
        "As printed in the paper, or corrected; auto tries both.",
        ("auto", "printed", "corrected"),
        "auto",
    )
    fine_tune: int = _integer(
        "Epochs of fine-tuning VGG", "Each takes minutes without a GPU.", (0, 100), 0
    )
    seed: int = SEED
    source_circle: float | None = CIRCLE.but(
        label="The old camera's circle (%)", help="If it differs from the new one's; 0 is none."
    )


_SCENES = option(
    "scenes", "Scenes or feature stacks", _SCENE, many=True, flag="--scene", key="INPUT"
)
_MANY = _SCENES.but(label="Scenes", help="Scenes, folders of them, cubes or patterns.", flag="")
_SOURCE = TARGET.but(label="Old camera")
_EXTRA_REPORT = REPORT.but(help="Also write a page with the validation scores.")


class Predict(PredictOptions):
    """Mask a scene."""

    scene: Input | Sequence[Input] = required(SCENE, kw_only=False)
    output: Path = required(
        _output("Cloud mask", ".tif", "The file to write. A folder takes many scenes."),
        kw_only=False,
    )
    probabilities: Path | None = _output(
        "Class probabilities",
        ".tif",
        "Also write a band for each class, before sensitivity and clean-up.",
    )
    uncertainty: Path | None = _output(
        "Uncertainty", ".tif", "Also write 1 minus the gap between the two most probable classes."
    )


class PredictFolder(PredictOptions, CheckOptions):
    """Mask many scenes into a folder."""

    scenes: Input | Sequence[Input] = required(_MANY, kw_only=False)
    output: Path = required(
        _output("Folder of masks", "", "The folder to write in."), kw_only=False
    )
    id_field: str | None = ID_FIELD.but(
        label="Identifier field of the study area", advanced=True, of="study_area"
    )


class Series(SeasonOptions):
    """Write a cloud-free time series of indices for each polygon."""

    scenes: Input | Sequence[Input] = required(_MANY, kw_only=False)
    output: Path = required(_output("Time series", ".csv"), kw_only=False)
    zones: Path | None = option(
        "polygons", "Zones", f"Polygons, such as fields{_UNSET}the scenes as a whole."
    )
    id_field: str | None = ID_FIELD
    index: str | Sequence[str] = option(
        "text", "Indices", f"Any of {','.join(INDICES)}, and bands such as B04.", "ndvi"
    )
    min_clear: float = option(
        "number",
        "Least clear share (%)",
        "A zone gets a value only on dates when this much of it is clear. Snow is not clear.",
        80,
        limits=(0, 100),
    )
    report: Path | None = REPORT.but(help="Also write a page of curves and thumbnails.")


class Composite(SeasonOptions):
    """Join the clear pixels of many scenes into one image."""

    scenes: Input | Sequence[Input] = required(_MANY, kw_only=False)
    output: Path = required(_output("Composite", ".tif"), kw_only=False)
    method: str = option(
        "choice",
        "Method",
        "Every method but the median takes all of a pixel's bands from one date, and records it.",
        "median",
        choices={name: method.label for name, method in METHODS.items()},
    )
    every: str = option(
        "choice",
        "Period",
        "With month, each file's name gets its year and month.",
        "all",
        choices={"all": "All the dates together", "month": "A composite for each month"},
    )
    extent: str | Sequence[float] | None = option(
        "extent",
        "Extent",
        f"As xmin,xmax,ymin,ymax, and perhaps a CRS such as [EPSG:4326]{_UNSET}all the scenes'.",
    )
    crs: str | None = _rare("crs", "CRS", f"Such as EPSG:3035{_UNSET}that of most scenes.")
    resolution: float | None = RESOLUTION.but(help=f"The pixel size{_UNSET}that of most scenes.")
    use_bands: str | Sequence[str] | None = USE_BANDS.but(
        label="Bands to keep",
        help=f"Such as {','.join(DEFAULT_BANDS)}{_UNSET}all that show the ground.",
    )


class Train(StudyOptions):
    """Train a model on labelled scenes."""

    scenes: Input | Sequence[Input] = required(_SCENES, kw_only=False)
    labels: Input | Sequence[Input] = required(LABELS.but(many=True), kw_only=False)
    output: Path = required(_output("Model", ".cloudmask"), kw_only=False)
    classifier: str = CLASSIFIER
    features: str | Recipe | None = FEATURES.but(
        help=f"{_GROUPS}{_UNSET}the stack's, or {TRAINING_FEATURES}.", advanced=True
    )
    report: Path | None = _EXTRA_REPORT


class Refine(AreaOptions):
    """Correct a model with a few drawn samples."""

    scene: Input | Sequence[Input] = required(SCENE, kw_only=False)
    labels: Input = required(LABELS, kw_only=False)
    output: Path = required(_output("Refined model", ".cloudmask"), kw_only=False)
    model: Path | None = MODEL.but(help=f"The model to correct{_UNSET}a bundled one.")
    legend: str | None = LEGEND.but(label="Legend of the labels", advanced=True)
    field: str | None = FIELD
    mask: Path | None = _output("Corrected mask", ".tif", "Also mask the scene with the new model.")
    sensitivity: float = ModelOptions.declared["sensitivity"].but(advanced=True)
    buffer: float = BUFFER.but(advanced=True)


class Rank(StudyOptions):
    """Compare feature sets and classifiers on labelled scenes."""

    scenes: Input | Sequence[Input] = required(_SCENES, kw_only=False)
    labels: Input | Sequence[Input] = required(LABELS.but(many=True), kw_only=False)
    output: Path = required(REPORT, kw_only=False)
    features: str | Sequence[str] | None = option(
        "text",
        "Feature sets",
        f"Such as S; S+M; S+N{_UNSET}train's own, all 15 of S, B, G and M, and Deep.",
        many=True,
    )
    classifier: str | Sequence[str] = option(
        "choice",
        "Classifiers",
        "The ResNet runs only with its own features.",
        CLASSIFIERS[:3],
        choices=CLASSIFIERS,
        many=True,
    )
    samples: int = SAMPLES.but(default=20_000)
    table: Path | None = _output("Ranking", ".csv", "Also write the ranking as a table.")
    best_model: Path | None = _output(
        "Best model", ".cloudmask", "Also train the winner on all the labels."
    )


class Features(RecipeOptions):
    """Write a stack of feature planes."""

    scene: Input | Sequence[Input] = required(SCENE, kw_only=False)
    output: Path = required(_output("Feature stack", ".tif"), kw_only=False)
    features: str | None = FEATURES
    model: Path | None = MODEL.but(help="Makes the stack that this model works on.", advanced=True)


class Binarize(FlagOptions):
    """Reduce any mask to two classes: clear and contaminated."""

    mask: Input = required(MASK.but(flag="", key="INPUT"), kw_only=False)
    output: Path = required(_output("Binary mask", ".tif"), kw_only=False)


class Compare(FlagOptions):
    """Score masks against a reference."""

    reference: Input | Sequence[Input] = required(
        option(
            "references",
            "Reference",
            "What the masks are judged by, for each scene: a raster, polygons or points.",
            many=True,
        ),
        kw_only=False,
    )
    reference_legend: str | Sequence[str | None] | None = LEGEND.but(
        label="Legend of the reference", many=True
    )
    masks: Input | Sequence[Input] | Sequence[Sequence[Input]] = required(
        MASK.but(kind="masks", label="Masks", many=True, flag="--mask", key="MASK"), kw_only=False
    )
    output: Path = required(REPORT, kw_only=False)
    legend: str | Sequence[str | None] | None = LEGEND.but(label="Legend of masks", many=True)  # type: ignore[assignment]
    scenes: Input | Sequence[Input] | None = _SCENES.but(
        label="Scenes, to show under the masks",
        help=f"One for each reference{_UNSET}a product among the masks, or the scene by a mask.",
        key="SCENE",
    )
    names: str | Sequence[str] | None = option(
        "text", "Names", "Each mask's name in the report.", many=True, flag="--name"
    )
    grouping: str = GROUPING.but(
        default="auto", choices={"auto": "Automatic: as much as the reference marks", **_GROUPINGS}
    )
    field: str | None = FIELD
    table: Path | None = _output("Scores", ".csv", "Also write the scores as a table.")
    disagreement: Path | None = _output(
        "Disagreement", ".tif", "Also write where they differ from the reference."
    )


class Apply(ApplyOptions):
    """Set a scene's contaminated pixels to nodata."""

    scene: Input | Sequence[Input] = required(SCENE, kw_only=False)
    output: Path = required(
        _output("Masked scene", ".tif", "The file to write. A folder takes many scenes."),
        kw_only=False,
    )
    mask: Input | None = MASK.but(help=f"{_MASK[:-1]}{_UNSET}the scene is masked first.")


class ApplyFolder(ApplyOptions, ClusterOptions):
    """Set the contaminated pixels of many scenes to nodata."""

    scenes: Input | Sequence[Input] = required(_MANY, kw_only=False)
    output: Path = required(
        _output("Folder of masked scenes", "", "The folder to write in."), kw_only=False
    )
    mask: Path | None = option(
        "folder",
        "Folder of masks",
        f"With NAME_mask.tif for each scene{_UNSET}each is masked first.",
    )


class Polygons(FlagOptions):
    """Trace a mask's cloud and shadow as polygons."""

    mask: Input = required(MASK.but(flag="", key="INPUT"), kw_only=False)
    output: Path = required(_output("Cloud polygons", ".gpkg"), kw_only=False)
    min_area: float = _number("Smallest polygon (m²)", "Smaller ones are left out.", (0, 1e12), 0)


class SkyTrain(SkyOptions):
    """Train a model on the photos of one or two cameras."""

    source: Path = required(_SOURCE, kw_only=False)
    output: Path = required(_output("Sky model", ".cloudmask"), kw_only=False)
    target: Path | None = TARGET
    report: Path | None = _EXTRA_REPORT


class SkyClassify(PhotoOptions):
    """Give each photo a cloud type."""

    photos: Path = required(
        option(
            "photos",
            "Photos",
            "A folder and those inside it, a photo, or a table or layer that lists photos.",
            flag="",
            key="INPUT",
        ),
        kw_only=False,
    )
    output: Path = required(_output("Table", ".csv"), kw_only=False)
    model: Path | None = MODEL.but(
        label="Sky model", help=f"One that you trained on sky photos{_UNSET}the bundled one."
    )
    circle: float | None = CIRCLE.but(help=f"{CIRCLE.help[:-1]}{_UNSET}the model's.")
    layer: Path | None = _output("Sky photos", ".gpkg", "Also write a layer for QGIS.")
    report: Path | None = REPORT.but(help="Also write the counts, and the photos to check.")


class SkyEvaluate(SkyOptions):
    """Score a method from each of two cameras to the other."""

    source: Path = required(_SOURCE, kw_only=False)
    target: Path = required(TARGET, kw_only=False)
    output: Path = required(REPORT, kw_only=False)
    draws: int = _integer("Draws", "How often the photos are halved at random.", (1, 100), 10)


class MaskArray(MaskingOptions):
    """Mask an array."""

    values: Any = required(
        option("python", "", "(bands, rows, columns), with north up."), kw_only=False
    )
    bands: str | Sequence[str] = required(SceneOptions.declared["bands"], kw_only=True)
    pixel_size: float = required(
        option("number", "", "In metres.", limits=(0.1, 10_000)), kw_only=True
    )
    nodata: float | None = option("python", "", "Is nodata, as are NaN, fill and masked values.")


class MaskXarray(AreaOptions):
    """Mask a cube."""

    cube: Any = required(option("python", "", "An xarray Dataset or DataArray."), kw_only=False)
    across_dates: bool = ACROSS_DATES


JOBS: dict[str, type[Options]] = {
    "predict": Predict,
    "predict_folder": PredictFolder,
    "series": Series,
    "composite": Composite,
    "train": Train,
    "refine": Refine,
    "rank": Rank,
    "features": Features,
    "binarize": Binarize,
    "compare": Compare,
    "apply": Apply,
    "apply_folder": ApplyFolder,
    "polygons": Polygons,
    "sky_train": SkyTrain,
    "sky_classify": SkyClassify,
    "sky_evaluate": SkyEvaluate,
}
