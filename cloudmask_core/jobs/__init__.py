"""The Python API: one function for each thing that a user does.

Jobs report decisions through the `cloudmask_core` logger, and raise `CloudmaskError` for bad input.
Each is imported on first use, so that one job does not pay for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cloudmask_core.jobs.applying import apply
    from cloudmask_core.jobs.archives import predict_folder
    from cloudmask_core.jobs.binarizing import binarize
    from cloudmask_core.jobs.checkup import doctor
    from cloudmask_core.jobs.comparing import compare
    from cloudmask_core.jobs.prediction import predict
    from cloudmask_core.jobs.ranking import rank
    from cloudmask_core.jobs.refining import refine
    from cloudmask_core.jobs.sky.classifying import sky_classify
    from cloudmask_core.jobs.sky.evaluating import sky_evaluate
    from cloudmask_core.jobs.sky.training import sky_train
    from cloudmask_core.jobs.stacking import features
    from cloudmask_core.jobs.training import train

__all__ = [
    "apply",
    "binarize",
    "compare",
    "doctor",
    "features",
    "predict",
    "predict_folder",
    "rank",
    "refine",
    "sky_classify",
    "sky_evaluate",
    "sky_train",
    "train",
]

_MODULES = {
    "apply": "applying",
    "binarize": "binarizing",
    "compare": "comparing",
    "doctor": "checkup",
    "features": "stacking",
    "predict": "prediction",
    "predict_folder": "archives",
    "rank": "ranking",
    "refine": "refining",
    "sky_classify": "sky.classifying",
    "sky_evaluate": "sky.evaluating",
    "sky_train": "sky.training",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
