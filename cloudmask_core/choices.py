"""Choices and defaults shared by the jobs, the command and the plugin. Imports nothing.

Saved Processing models store a choice by its position: add new ones at the end.
"""

NODATA, LOW_CLOUD, HIGH_CLOUD, SHADOW, GROUND, WATER, SNOW = 0, 2, 3, 4, 5, 6, 7
CLASS_NAMES = {
    LOW_CLOUD: "low cloud",
    HIGH_CLOUD: "high cloud",
    SHADOW: "cloud shadow",
    GROUND: "ground",
    WATER: "water",
    SNOW: "snow",
}
CLASS_COLOURS = {
    LOW_CLOUD: (255, 214, 10),
    HIGH_CLOUD: (255, 140, 60),
    SHADOW: (110, 50, 150),
    GROUND: (80, 150, 80),
    WATER: (40, 100, 210),
    SNOW: (160, 240, 250),
}

# In the order of ESA's band index.
BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
DEFAULT_BANDS = ("B02", "B03", "B04", "B08")
OFFSETS = ("auto", "0", "-1000", "1000")
LEVELS = ("auto", "l1c", "l2a")

FEATURE_GROUPS = {
    "S": "the bands",
    "B": "bilateral filter",
    "G": "GLCM textures",
    "M": "opening and closing",
    "C": "indices and wide context",
    "N": "the bundled network's class scores",
    "Deep": "288 activations of a small ResNet",
}
STACK_FEATURES = "S+B+G+M"
TRAINING_FEATURES = "S+N"
TRAINING_FEATURES_OF_ANY_BANDS = "S+C"  # N needs the default bands
TRAINING_RESOLUTION = 30.0
CLASSIFIERS = ("xgboost", "rf", "svm", "resnet")
CORRECTIONS = ("none", "dos1")
RESNET_FORMS = ("dense", "patch")
PRESETS = ("default", "paper")
RANKING_SAMPLES = 20_000
TRAINING_SAMPLES = 200_000
TRAINING_ROUNDS = 100
TRAINING_FOLDS = 3

LEGENDS = (
    "cloudmask",
    "baetens-hagolle",
    "binary",
    "contaminated",
    "shadow",
    "sen2cor",
    "fmask",
    "python-fmask",
    "maja",
    "whus2",
    "cloudsen12",
    "omnicloudmask",
    "kappamask",
    "ukis",
    "s2cloudless",
    "qa60",
    "msk-classi",
    "hls",
    "landsat-qa",
)
LEGEND_TAG = "CLOUDMASK_LEGEND"  # in the masks that we write

GROUPINGS = ("contaminated", "cloud", "shadow", "with-snow")
SCL_DARK = ("clear", "shadow", "nodata")  # Sen2Cor's 2: dark features, or terrain shadow since 2022
SCL_UNCLASSIFIED = ("clear", "cloud", "nodata")  # Sen2Cor's 7

SENSITIVITY = 50.0

DESCRIPTORS = ("dinov2", "tdlbp", "dlbp", "lbp", "dinov2+tdlbp")
METRICS = ("linear", "wml", "ml", "chi2")
BACKBONES = ("vgg19", "vgg16")
SCALINGS = ("counts", "shares", "root")
WML_FORMS = ("auto", "printed", "corrected")
SKY_PRESETS = {"default": ("dinov2", "linear"), "paper": ("tdlbp", "wml")}
SKY_LAYERS, SKY_PARTS, SKY_RANK, SKY_DRAWS = "4", 8, 150, 10

LIBRARIES = (  # what the jobs import, the deep extra aside
    *("numpy", "numba", "rasterio", "xgboost", "sklearn", "scipy", "pyogrio", "shapely"),
    *("defusedxml", "bs4", "filelock", "PIL", "threadpoolctl", "tqdm"),
)

# Whoever starts the command may set this variable to a word of its own. The folders of unfinished
# outputs then carry that word, and can be found after the process is killed.
RUN_VARIABLE = "CLOUDMASK_RUN"
STAGING_PREFIX = ".cloudmask-"
