"""Score transfer where the cameras' classes differ: python -m scripts.score_transfer OLD NEW

Each draw gives the new camera four of its classes, with ten labelled photos each, and tests on its
other photos of those. The old camera keeps all its classes. Then the cameras change places.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from cloudmask_core.io.stream import THREADS, no_progress, thread_count
from cloudmask_core.sky.examples import Examples, ranks
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.study import SkyStudy
from scripts.labelled import print_table

CLASSES, LABELLED, DRAWS = 4, 10, 8


def trial(method: SkyMethod, examples: Examples, draw: int) -> list[float]:
    """Return the accuracy alone, with the old camera, and with it as the paper would have it."""
    rng, labels, new = np.random.default_rng(draw), examples.labels, examples.new
    chosen = new & np.isin(labels, rng.choice(np.unique(labels[new]), CLASSES, replace=False))
    labelled = chosen & (ranks(labels, new, rng)[0] < LABELLED)
    test, count = examples[chosen & ~labelled], labels.max() + 1
    ways = (labelled, True), (labelled | ~new, True), (labelled | ~new, False)
    heads = (method.fit(examples[used], count, either)[0] for used, either in ways)
    return [100 * np.mean(head.classify(test.values)[0] == test.labels) for head in heads]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path, nargs=2)
    views = parser.parse_args().views
    logging.disable(logging.WARNING)
    THREADS.set(thread_count(None))
    rows: list[list[object]] = [
        ["", "new", "alone", "with the old", "worst change", "as the paper has it"]
    ]
    for preset in "default", "paper":
        study = SkyStudy(views[0], views[1], method := SkyMethod(preset=preset, backbone="vgg16"))
        study.read(no_progress)
        for back in False, True:
            examples = replace(study.examples, new=study.examples.new ^ back)
            alone, both, printed = np.transpose([trial(method, examples, n) for n in range(DRAWS)])
            figures = alone.mean(), both.mean(), (both - alone).min(), printed.mean()
            rows.append([preset, study.views[not back], *figures])
    print_table(rows)


if __name__ == "__main__":
    main()
