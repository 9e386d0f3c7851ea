"""Training the ResNet, in a process of its own: torch and XGBoost crash in one on macOS."""

import os
import subprocess  # nosec B404
import sys
import tempfile
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.classify.linear import Linear
from cloudmask_core.classify.task import Task
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.resnet import FEATURES, ResNet

TRAINER = "cloudmask_core.classify.residual_torch"


def fit_resnet(task: Task, images: Array, form: str, start: ResNet | None) -> tuple[ResNet, Linear]:
    """Return the trunk and its last layer, trained from `start` or from random weights.

    `images` are reflectance (images, bands, rows, columns), and each of `task.samples` is the
    image, row and column of a label. In the patch form, an image is one patch.
    """
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "task.npz"), Path(folder, "weights.npz")
        fields = {name: value for name, value in vars(task).items() if name != "progress"}
        fields |= start.arrays if start else {}
        np.savez(given, images=images, form=form, **fields)
        with subprocess.Popen(  # nosec B603: our own module, and no shell
            [sys.executable, "-P", "-m", TRAINER, given, made],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as child:
            last = "no message"
            for line in child.stdout or ():  # if we end first, so does the child as it next prints
                if line.startswith("done "):
                    task.progress(float(line.split()[1]))
                elif line.strip():
                    last = line.strip()
        if child.returncode:
            raise CloudmaskError(f"Training the ResNet failed ({last}).")
        with np.load(made) as stored:
            arrays = dict(stored)
    weight, bias = arrays.pop("head.weight"), arrays.pop("head.bias")
    head = Linear(np.arange(FEATURES), np.zeros(FEATURES), weight, bias)
    return ResNet(arrays, images.shape[1], form), head
