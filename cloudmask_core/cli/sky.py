"""The options of the commands that work on sky photos."""

from typing import Any

from cloudmask_core import choices
from cloudmask_core.cli.arguments import output_option, threads_option

LABELLED = "a folder with a folder for each class, a table of file and class, or a layer"
CIRCLE = "keep a fisheye's centred disc, whose diameter is this per cent of the shorter side"


def _reading_options(command: Any) -> None:
    add = command.add_argument
    add("--circle", type=float, nargs="?", const=100.0, metavar="PERCENT", help=CIRCLE)
    add("--path-field", help="the column of a table or layer that holds the path (default file)")
    add("--field", help="the column that holds the class (default class)")
    threads_option(command)


def _study_options(command: Any, target_required: bool) -> None:
    add = command.add_argument
    add("--source", required=True, metavar="DIR", help=f"the old camera's photos: {LABELLED}")
    add("--target", required=target_required, metavar="DIR", help="the new camera's, likewise")
    _reading_options(command)
    add("--source-circle", type=float, metavar="PERCENT", help="the source's, if other; 0 is none")
    add = command.add_argument_group("the method").add_argument
    descriptor, metric = choices.SKY_PRESETS["default"]
    for option, allowed, meaning in (
        ("--preset", choices.PRESETS, "paper: TDLBP + WML; options overrule it"),
        ("--descriptor", choices.DESCRIPTORS, f"default {descriptor}; only lbp does without torch"),
        ("--metric", choices.METRICS, f"default {metric}; the others use the nearest neighbour"),
        ("--backbone", choices.BACKBONES, f"of TDLBP and DLBP (default {choices.BACKBONES[0]})"),
        ("--scaling", choices.SCALINGS, "of histograms: counts (default), shares or their root"),
        ("--wml-form", choices.WML_FORMS, "of ML and WML; auto, the default, cross-validates"),
    ):
        add(option, choices=allowed, type=str.lower, help=meaning)
    add("--weights", metavar="FILE", help="VGG's, as .pth or .safetensors (default: download once)")
    add("--layers", metavar="3,4", help=f"VGG's convolutions (default {choices.SKY_LAYERS})")
    for option, meaning, default in (
        ("--parts", "K, the number of part summing maps", choices.SKY_PARTS),
        ("--rank", "r, the eigenvectors that ML and WML keep", choices.SKY_RANK),
        ("--fine-tune", "epochs of fine-tuning VGG, which is slow without a GPU", 0),
        ("--seed", "the random seed", 0),
    ):
        add(option, type=int, metavar="N", help=f"{meaning} (default {default})")


def _train(command: Any) -> None:
    output_option(command, "MODEL")
    command.add_argument("--report", metavar="REPORT.html", help="also write the validation")
    _study_options(command, target_required=False)


def _classify(command: Any) -> None:
    add = command.add_argument
    add("photos", metavar="DIR", help="a folder, a photo, or a table or layer that lists photos")
    add("--model", required=True, help="a model from sky train")
    output_option(command, "TABLE.csv")
    add("--layer", metavar="PHOTOS.gpkg", help="also write a layer for QGIS")
    add("--report", metavar="REPORT.html", help="also write the counts, and photos to check")
    _reading_options(command)


def _evaluate(command: Any) -> None:
    output_option(command, "REPORT.html")
    command.add_argument("--draws", type=int, metavar="N", help=f"default {choices.SKY_DRAWS}")
    _study_options(command, target_required=True)


COMMANDS = (
    ("train", "train a model on the photos of one or two cameras", _train),
    ("classify", "give each photo a cloud type", _classify),
    ("evaluate", "score a method from each of two cameras to the other", _evaluate),
)
