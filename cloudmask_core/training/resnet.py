"""Training the ResNet, in a process of its own: torch and XGBoost crash in one on macOS."""

import base64
import io
import os
import subprocess  # nosec B404
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.network import Network
from cloudmask_core.models.linear import Linear
from cloudmask_core.models.resnet import FEATURES, layers_of, resnet
from cloudmask_core.training.task import Task

TRAINER = "cloudmask_core.training.resnet_torch"


def fit_resnet(
    task: Task, images: Array, bands: tuple[str, ...], form: str, start: Network | None
) -> tuple[Network, Linear]:
    """Return the trunk and its last layer, trained from `start` or from random weights.

    `images` are reflectance (images, bands, rows, columns), and each of `task.samples` is the
    image, row and column of a label. In the patch form, an image is one patch.
    """
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    fields = {name: value for name, value in vars(task).items() if name != "progress"}
    fields |= layers_of(start) if start else {}
    np.savez(given := io.BytesIO(), images=images, form=form, **fields)
    last, arrays = "no message", {}
    # Pipes, and no files: a job that is killed would leave those behind.
    with subprocess.Popen(  # nosec B603: our own module, and no shell
        [sys.executable, "-P", "-m", TRAINER],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        with suppress(OSError), cast(IO[bytes], child.stdin) as pipe:  # its last line says why
            pipe.write(given.getbuffer())
        for line in child.stdout or ():  # if we end first, so does the child as it next prints
            if line.startswith(b"done "):
                task.progress(float(line.split()[1]))
            elif line.startswith(b"weights "):
                arrays = dict(np.load(io.BytesIO(base64.b64decode(line.split()[1]))))
            elif line.strip():
                last = line.decode(errors="replace").strip()
    if child.returncode or not arrays:
        raise CloudmaskError(f"Training the ResNet failed ({last}).")
    weight, bias = arrays.pop("head.weight"), arrays.pop("head.bias")
    head = Linear(np.arange(FEATURES), np.zeros(FEATURES), weight, bias)
    return resnet(arrays, bands, form), head
