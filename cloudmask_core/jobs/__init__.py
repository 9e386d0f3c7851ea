"""The Python API: one function for each thing that a user does, in a file of the same name.

Jobs report decisions through the `cloudmask_core` logger, and raise `CloudmaskError` for bad input.
Each is imported on first use, so that one job does not pay for another's libraries.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from cloudmask_core.options import JOBS

if TYPE_CHECKING:
    from cloudmask_core.jobs.apply import apply as apply
    from cloudmask_core.jobs.apply_folder import apply_folder as apply_folder
    from cloudmask_core.jobs.binarize import binarize as binarize
    from cloudmask_core.jobs.compare import compare as compare
    from cloudmask_core.jobs.composite import composite as composite
    from cloudmask_core.jobs.doctor import doctor as doctor
    from cloudmask_core.jobs.features import features as features
    from cloudmask_core.jobs.polygons import polygons as polygons
    from cloudmask_core.jobs.predict import predict as predict
    from cloudmask_core.jobs.predict_folder import predict_folder as predict_folder
    from cloudmask_core.jobs.rank import rank as rank
    from cloudmask_core.jobs.refine import refine as refine
    from cloudmask_core.jobs.series import series as series
    from cloudmask_core.jobs.sky_classify import sky_classify as sky_classify
    from cloudmask_core.jobs.sky_evaluate import sky_evaluate as sky_evaluate
    from cloudmask_core.jobs.sky_train import sky_train as sky_train
    from cloudmask_core.jobs.train import train as train

__all__ = sorted([*JOBS, "doctor"])


class _Jobs(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{name}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a job's file would put that file in the place of its function."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Jobs
