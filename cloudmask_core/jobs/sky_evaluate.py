"""`sky evaluate`: the paper's cross-view protocol, in both directions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import PAGES, Outputs
from cloudmask_core.io.stream import Progress, Workers, part_of
from cloudmask_core.options import SkyEvaluate, SkyOptions
from cloudmask_core.sky.examples import Examples, cross_view
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.predictions import Predictions
from cloudmask_core.sky.report import Direction, Shown, Summary, write_evaluation
from cloudmask_core.sky.study import SkyStudy

CURVE = (0, 2, 5, 10, 25, 50)  # labelled photos a class from the new camera


@dataclass(frozen=True)
class SkyEvaluateResult:
    """`directions` holds source to target, then the reverse. `skipped` gives causes by file."""

    output: str
    method: str
    photos: dict[str, list[int]]
    skipped: dict[str, str]
    directions: list[Direction]


@job(SkyEvaluate)
def sky_evaluate(options: SkyEvaluate) -> SkyEvaluateResult:
    """Train on one camera and half of each shared class of the other, and test on the rest.

    The curve has the same test photos and fewer labelled ones. Fine-tuning leaves it out.
    """
    settings = SkyMethod(**options.values_for(SkyOptions))
    study = SkyStudy(options.source, options.target, settings)
    study.keep_shared()
    with Outputs(study.files) as outputs:
        path = outputs.add(options.output, PAGES)
        reading = 0.02 if settings.fine_tune else 0.6
        study.read(part_of(options.progress, 0, reading))
        if lone := [name for name, each in study.counts().items() if not all(each)]:
            raise CloudmaskError(f"One camera has no usable photo of {lone[0]}: leave it out.")
        share = (1 - reading) / 2
        steps = [part_of(options.progress, reading + back * share, share) for back in (0, 1)]
        sections = [_direction(study, back, options.draws, steps[back]) for back in (False, True)]
        method, counts = settings.method, study.counts()
        write_evaluation(path, method, study.views, counts, sections, study.skipped)
    directions = [direction for direction, _ in sections]
    return SkyEvaluateResult(outputs.final(path), method, counts, study.skipped, directions)


def _direction(
    study: SkyStudy, back: bool, draws: int, progress: Progress
) -> tuple[Direction, list[Shown]]:
    settings, labels, new = study.options, study.examples.labels, study.examples.new ^ back
    half = int(np.bincount(labels[new]).max()) // 2
    sizes = [None] if settings.fine_tune else [None, *(size for size in CURVE if size < half)]
    pooled, aside = (Predictions(study.classes, study.paths, labels) for _ in range(2))
    figures: dict[int | None, list[tuple[Any, Any]]] = {size: [] for size in sizes}
    forms: Counter[str] = Counter()

    def trial(examples: Examples, size: int | None, train: Array, test: Array) -> Any:
        head, form = settings.fit(examples[train], len(study.classes))
        return size, form, test, *head.classify(examples.values[test])

    def trials(draw: int) -> Iterator[Any]:
        splits = [cross_view(labels, new, (settings.seed, draw), size) for size in sizes]
        examples = study.described(splits[0][0], part_of(progress, draw / draws, 1 / draws))[1]
        examples = replace(examples, new=new)
        tasks = (
            partial(trial, examples, n, *split) for n, split in zip(sizes, splits, strict=True)
        )
        with threadpool_limits(1), Workers() as workers:
            yield from workers.in_order(tasks, len(sizes))

    for draw in range(draws):
        for size, form, *predictions in trials(draw):
            scores = (pooled if size is None else aside).add(*predictions)
            figures[size].append((scores.accuracy, scores.balanced_accuracy))
            forms.update([form] if form and size is None else [])
        progress((draw + 1) / draws)
    summaries = {size: Summary.of(np.array(each)) for size, each in figures.items()}
    names = study.views[:: -1 if back else 1]
    whole, curve = summaries[None], {n: each for n, each in summaries.items() if n is not None}
    direction = Direction(names[0], names[1], draws, whole, curve, dict(forms), pooled.scores)
    return direction, pooled.mistakes(study.circle)
