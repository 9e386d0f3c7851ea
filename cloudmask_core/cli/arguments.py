"""The options of the commands that work on scenes and masks."""

import argparse
from typing import Any

from cloudmask_core import choices

SCENE = "a .SAFE folder, its zip or XML, a folder or zip of band files, a STAC item, or a raster"
GROUPS = "joined by +: " + "; ".join(map(" ".join, choices.FEATURE_GROUPS.items()))
MASK = "a mask raster, an L2A product for its SCL, or a Theia folder for its CLM"
LEGEND = f"{', '.join(choices.LEGENDS)}, or a mapping such as 0=clear,1=cloud"


class _MaskOfReference(argparse.Action):
    """Gives each --mask to the --reference before it."""

    def __call__(self, parser: Any, given: Any, mask: Any, option: Any = None) -> None:
        scene = max(len(getattr(given, "reference", ())), 1)
        rows = vars(given).setdefault("masks", [])
        rows += [[] for _ in range(scene - len(rows))]
        rows[-1].append(mask)


def output_option(command: Any, metavar: str) -> None:
    """Add -o."""
    command.add_argument("-o", "--output", required=True, metavar=metavar, help="the file to write")


def _metres(command: Any, option: str, meaning: str) -> None:
    command.add_argument(option, type=float, metavar="M", help=meaning)


def _scene_options(command: Any) -> None:
    group = command.add_argument_group("reading the scene")
    add = group.add_argument
    add("--bands", metavar="B02,B03,...", help="names for an unnamed raster's bands; - skips one")
    add("--offset", choices=choices.OFFSETS, help="added to the values; auto stops if it is unsure")
    scale = "the value that stands for a reflectance of 1, such as 10000 or 65535, or its inverse"
    add("--scale", type=float, metavar="N", help=scale)
    add("--level", choices=choices.LEVELS, type=str.lower, help="the processing level")
    _raster_options(group)


def _raster_options(group: Any) -> None:
    _metres(group, "--pixel-size", "metres a pixel, for a raster without georeferencing")
    threads_option(group)


def threads_option(group: Any) -> None:
    """Add --threads."""
    group.add_argument("--threads", type=int, metavar="N", help="default: one a core, up to 8")


def _grouping_options(command: Any, groupings: tuple[str, ...]) -> None:
    add = command.add_argument
    meaning = "what is flagged; contaminated is cloud and shadow"
    add("--grouping", choices=groupings, type=str.lower, help=f"{meaning} (default {groupings[0]})")
    _metres(command, "--buffer", "grow what is flagged by this many metres")
    for option, allowed, meaning in (
        ("--scl-dark", choices.SCL_DARK, "2, dark features or terrain shadow"),
        ("--scl-unclassified", choices.SCL_UNCLASSIFIED, "7, unclassified"),
    ):
        add(option, choices=allowed, type=str.lower, help=f"Sen2Cor's {meaning} (default clear)")


def _recipe_options(command: Any, resolution: str) -> None:
    add = command.add_argument
    paper = "paper: four bands at 60 m, DOS1, S+B+G+M and the patch ResNet; options overrule it"
    add("--preset", choices=choices.PRESETS, type=str.lower, help=paper)
    add("--correction", choices=choices.CORRECTIONS, type=str.lower, help="of haze (default none)")
    bands = ",".join(choices.DEFAULT_BANDS)
    add("--use-bands", metavar="B02,B03,...", help=f"the bands to work on (default {bands})")
    _metres(command, "--resolution", f"the pixel size to work at (default {resolution})")


def _predict(command: Any) -> None:
    add = command.add_argument
    add("scene", nargs="+", metavar="SCENE", help=f"{SCENE}; or a file for each band")
    many = "the file to write; or a folder, to mask many scenes or folders of them, resumably"
    add("-o", "--output", required=True, metavar="MASK.tif|FOLDER", help=many)
    add("--scheduler", metavar="ADDRESS", help="share many scenes out over a Dask cluster")
    add("--model", help="a model file (default: a bundled model that suits the bands)")
    _metres(command, "--resolution", "the mask's pixel size (default: the scene's)")
    add("--probabilities", metavar="P.tif", help="also write each class's probability")
    add("--uncertainty", metavar="U.tif", help="also write where the model is unsure")
    add(
        "--sensitivity",
        type=float,
        metavar="1-99",
        help=f"more finds more cloud (default {choices.SENSITIVITY:g})",
    )
    _metres(command, "--buffer", "grow cloud and shadow by this many metres")
    add("--min-area", type=float, metavar="M2", help="remove specks under this many square metres")
    add("--extent", help="mask only 'xmin,xmax,ymin,ymax', which may end in ' [EPSG:n]'")
    add("--study-area", metavar="POLYGONS", help="report the percentages inside these polygons")
    _scene_options(command)


def _labels_options(command: Any, repeated: bool) -> None:
    add, action = command.add_argument, "append" if repeated else "store"
    more = "; repeat it with --scene for more" if repeated else ""
    add(
        "--labels",
        action=action,
        required=True,
        help=f"a raster, a layer, or a CSV of points{more}",
    )
    add("--legend", action=action, help=f"of labels that are numbers: {LEGEND}")
    add("--field", help="the field of a layer that holds the class")


def _study_options(command: Any, samples: int) -> None:
    add, scene = command.add_argument, f"{SCENE}, or a stack"
    add("--scene", dest="scenes", metavar="SCENE", action="append", required=True, help=scene)
    _labels_options(command, repeated=True)
    _recipe_options(command, f"{choices.TRAINING_RESOLUTION:g}")
    add("--resnet-form", choices=choices.RESNET_FORMS, help="default dense; the paper's is patch")
    for option, meaning, default in (
        ("--samples", "the most pixels to train on", samples),
        ("--rounds", "boosting rounds, trees, or fives of ResNet steps", choices.TRAINING_ROUNDS),
        ("--folds", "validation folds, or 0 for none", choices.TRAINING_FOLDS),
        ("--seed", "the random seed", 0),
    ):
        add(option, type=int, metavar="N", help=f"{meaning} (default {default})")
    _scene_options(command)


def _train(command: Any) -> None:
    add = command.add_argument
    _study_options(command, choices.TRAINING_SAMPLES)
    add("--features", metavar="GROUPS", help=f"{GROUPS} (default {choices.TRAINING_FEATURES})")
    add("--classifier", choices=choices.CLASSIFIERS, type=str.lower, help="default xgboost")
    output_option(command, "MODEL")
    add("--report", metavar="REPORT.html", help="also write how it was validated, and how it did")


def _rank(command: Any) -> None:
    add = command.add_argument
    _study_options(command, choices.RANKING_SAMPLES)
    sets = "a set to try; repeat it for more (default: all 15 of S, B, G and M, and Deep)"
    add("--features", metavar="GROUPS", action="append", help=sets)
    kinds = "one to try; repeat it for more (default: all but resnet)"
    add("--classifier", choices=choices.CLASSIFIERS, type=str.lower, action="append", help=kinds)
    output_option(command, "REPORT.html")
    add("--table", metavar="RANKING.csv", help="also write the ranking as a table")
    add("--best-model", metavar="MODEL", help="also train the winner on all the labels")


def _refine(command: Any) -> None:
    command.add_argument(
        "scene", nargs="+", metavar="SCENE", help=f"{SCENE}; or a file for each band"
    )
    _labels_options(command, repeated=False)
    command.add_argument("--model", help="the model to correct (default: the bundled one)")
    output_option(command, "MODEL")
    _scene_options(command)


def _features(command: Any) -> None:
    command.add_argument(
        "scene", nargs="+", metavar="SCENE", help=f"{SCENE}; or a file for each band"
    )
    output_option(command, "STACK.tif")
    add = command.add_argument
    add("--features", metavar="GROUPS", help=f"{GROUPS} (default {choices.STACK_FEATURES})")
    add("--model", help="take the recipe and the ResNet from this model")
    _recipe_options(command, "the scene's")
    _scene_options(command)


def _binarize(command: Any) -> None:
    command.add_argument("mask", metavar="MASK", help=MASK)
    command.add_argument("--legend", help=f"what its values mean: {LEGEND}")
    output_option(command, "OUT.tif")
    _grouping_options(command, choices.GROUPINGS)
    _raster_options(command)


def _compare(command: Any) -> None:
    add = command.add_argument
    reference = "a raster, polygons or points; for more scenes, repeat it, each with its masks"
    add("--reference", action="append", required=True, help=reference)
    add("--reference-legend", action="append", help=f"one for all, or one each: {LEGEND}")
    add("--field", help="the field of a vector reference that holds the class")
    add("--mask", dest="masks", metavar="MASK", action=_MaskOfReference, required=True, help=MASK)
    add("--legend", action="append", help="one for all the masks, or one each")
    add("--name", dest="names", metavar="NAME", action="append", help="each mask's name")
    output_option(command, "REPORT.html")
    add("--table", metavar="SCORES.csv", help="also write the scores as a table")
    add("--disagreement", metavar="MAP.tif", help="also write where the masks are wrong")
    _grouping_options(command, ("auto", *choices.GROUPINGS))
    _raster_options(command)


def _apply(command: Any) -> None:
    add = command.add_argument
    add("scene", nargs="+", metavar="SCENE", help=f"{SCENE}; or a file for each band")
    add("--mask", required=True, help=MASK)
    add("--legend", help=f"needed for another program's raster: {LEGEND}")
    output_option(command, "OUT.tif")
    add("--use-bands", metavar="B02,B03,...", help="a product's bands to keep (default all)")
    _grouping_options(command, choices.GROUPINGS)
    _scene_options(command)


COMMANDS = (
    ("predict", "mask a scene, or many", _predict),
    ("train", "train a model on labelled scenes", _train),
    ("refine", "correct a model with a few drawn samples", _refine),
    ("rank", "compare feature sets and classifiers on labelled scenes", _rank),
    ("features", "write a stack of feature planes", _features),
    ("binarize", "cut any mask into clear and contaminated", _binarize),
    ("compare", "score masks against a reference", _compare),
    ("apply", "set a scene's contaminated pixels to nodata", _apply),
    ("doctor", "check this environment and compile the kernels", lambda _: None),
)
