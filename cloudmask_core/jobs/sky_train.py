"""`sky train`: labelled photos of one or two cameras to a model."""

import logging
from dataclasses import asdict, dataclass

import numpy as np

from cloudmask_core import __version__
from cloudmask_core.calling import job
from cloudmask_core.io.output import PAGES, Outputs
from cloudmask_core.io.stream import part_of
from cloudmask_core.masks.scores import Scores
from cloudmask_core.options import SkyOptions, SkyTrain
from cloudmask_core.sky import report as pages
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.model import BUNDLED, SkyModel, load_sky_model, save_sky_model
from cloudmask_core.sky.predictions import Predictions
from cloudmask_core.sky.study import SkyStudy
from cloudmask_core.sky.uncertainty import Uncertainty, fit_uncertainty, typical_skies

log = logging.getLogger(__name__)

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


@job(SkyTrain)
def sky_train(options: SkyTrain) -> SkyTrainResult:
    """Train for the `target` camera, or with none, for the `source`; write the model file.

    Each is a folder with a folder for each class, a table of file and class, or a layer.
    A class that only the source has is given only to photos that are unlike the target's.
    """
    settings = SkyMethod(**options.values_for(SkyOptions))
    study = SkyStudy(options.source, options.target, settings)
    with Outputs(study.files) as outputs:
        path = outputs.add(options.output)
        page = outputs.add(options.report, PAGES) if options.report else None
        reading = 0.05 if settings.fine_tune else 0.9
        study.read(part_of(options.progress, 0, reading))
        if options.target and (rare := study.names_in(False) - study.names_in(True)):
            log.warning(
                "The new camera has no photo of %s, so the model will seldom say that: "
                "label a few if it should.",
                ", ".join(sorted(rare)),
            )
        held_out = study.folds(FOLDS)
        # Fine-tuning is too slow to repeat, so one fold is kept from it, and only that is scored.
        held_out = held_out[:1] if settings.fine_tune else held_out
        seen = ~held_out[0] if held_out else np.ones(len(study.paths), bool)
        descriptor, examples = study.described(
            seen, part_of(options.progress, reading, 0.9 - reading)
        )
        predictions = Predictions(study.classes, study.paths, examples.labels)
        for held in held_out:
            head, _ = settings.fit(examples[~held], len(study.classes))
            predictions.add(held, *head.classify(examples.values[held]))
        head, form = settings.fit(examples, len(study.classes))

        method, scores = settings.method + f", {form}" * bool(form), predictions.scores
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
        skies = Uncertainty.none().skies
        if descriptor.uses_dinov2:
            skies = np.vstack(
                [typical_skies(examples.values), load_sky_model(BUNDLED).uncertainty.skies]
            )
        uncertainty = fit_uncertainty(
            study.frames, skies, predictions.confidence, predictions.right
        )
        model = SkyModel(descriptor, circle, settings.head, head, classes, provenance, uncertainty)
        save_sky_model(model, path)
        if page:
            pages.write_training(
                page, model, scores, predictions.mistakes(study.circle), study.skipped
            )
    options.progress(1)
    files = outputs.final(path), outputs.final_if(page)
    return SkyTrainResult(*files, method, study.counts(), study.skipped, checked, scores)
