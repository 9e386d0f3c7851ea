"""`sky train`: labelled photos of one or two cameras to a model."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cloudmask_core import __version__
from cloudmask_core.jobs.sky.options import SkyOptions
from cloudmask_core.jobs.sky.study import SkyStudy
from cloudmask_core.jobs.sky.verdicts import Verdicts
from cloudmask_core.masks.scores import Scores
from cloudmask_core.raster.files import PathName
from cloudmask_core.raster.output import PAGES, Outputs
from cloudmask_core.raster.stream import Progress, no_progress, part_of
from cloudmask_core.reports import sky as pages
from cloudmask_core.sky.examples import folds
from cloudmask_core.sky.model import SkyModel, save_sky_model

FOLDS = 5


@dataclass(frozen=True)
class SkyTrainResult:
    """`photos` counts each class in the source, then the target. `skipped` gives causes by file."""

    output: str
    report: str | None
    method: str
    photos: dict[str, list[int]]
    skipped: dict[str, str]
    validated_by: str | None
    validation: Scores | None


def sky_train(
    source: PathName,
    output: PathName,
    *,
    target: PathName | None = None,
    report: PathName | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> SkyTrainResult:
    """Train for the `target` camera, or with none, for the `source`; write the model file.

    Each is a folder with a folder for each class, a table of file and class, or a layer.
    `options` are the fields of `SkyOptions`. Any class of either camera can be predicted.
    """
    settings = SkyOptions(**options)
    study = SkyStudy(source, target, settings)
    with Outputs(study.files) as outputs:
        path, page = outputs.add(output), outputs.add(report, PAGES) if report else None
        reading = 0.05 if settings.fine_tune else 0.9
        study.read(part_of(progress, 0, reading))
        held_out = folds(study.examples.labels, study.examples.new, FOLDS, settings.seed)
        # Fine-tuning is too slow to repeat, so one fold is kept from it, and only that is scored.
        held_out = held_out[-1:] if settings.fine_tune else held_out
        seen = ~held_out[0] if held_out else np.ones(len(study.paths), bool)
        descriptor, examples = study.described(seen, part_of(progress, reading, 0.9 - reading))
        verdicts = Verdicts(study.classes, study.paths, examples.labels)
        for held in held_out:
            head, _ = settings.fit(examples[~held], len(study.classes))
            verdicts.add(held, *head.classify(examples.values[held]))
        head, form = settings.fit(examples, len(study.classes))

        method, scores = settings.method + (f", {form} form" if form else ""), verdicts.scores
        checked = f"{scores.total:,} held-out photos of {study.views[-1]}" if scores else None
        provenance = {
            "software": f"Cloudmask {__version__}",
            "method": method,
            "weights": study.origins,
            "views": study.views,
            "photos": study.counts(),
            "seed": settings.seed,
            "validated_by": checked,
            "validation": scores and asdict(scores),
        }
        circle, classes = study.circle(study.paths[0]), tuple(study.classes)
        model = SkyModel(descriptor, circle, settings.head, head, classes, provenance)
        save_sky_model(model, path)
        if page:
            pages.write_training(
                page, model, scores, verdicts.mistakes(study.circle), study.skipped
            )
    progress(1)
    files = outputs.final(path), outputs.final_if(page)
    return SkyTrainResult(*files, method, study.counts(), study.skipped, checked, scores)
