"""Rebuild the bundled models from a data folder: python -m scripts.build_starter DATA WORK

Needs torch, ukis-csmask and onnxruntime (docs/model-card.md). Each stage is kept in WORK, and is
not made again while it is there. `base` learns from no labelled chip; each fold goes on from it
with half of them, to be scored on the rest; `final` goes on with all, and is the one installed.
"""

import argparse
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from cloudmask_core.models import starter
from scripts.starter import corpus, fitting, folds, targets, teacher
from scripts.starter.assembly import assemble, assemble_resnet
from scripts.starter.compose import Composer

log = logging.getLogger("starter")

SEED = 0
BASE_STEPS, BASE_RATE = 26_000, 4e-3
LATER_STEPS, LATER_RATE = 4_000, 1e-3
STAGES = ("base", *folds.FOLDS, "final", "trees-only", "resnet")


def examples_of(data: Path, work: Path) -> list[targets.Example]:
    """Label every chip. EuroSAT's are cloud-free, and too small for the teacher."""
    examples = []
    for chip in (*corpus.labelled(data), *corpus.unlabelled(data)):
        if "eurosat" in chip.name:
            opinions = np.zeros((2, 3, *chip.image.shape[1:]), np.float32)
        else:
            opinions = teacher.opinions(chip, work / "teacher")
        examples.append(targets.label(chip, opinions))
    return examples


def build(stage: str, examples: Sequence[targets.Example], data: Path, work: Path) -> None:
    """Make one stage's network, if it is not there yet, and its models."""
    like = "base" if stage in ("trees-only", "resnet") else stage
    seen = folds.seen_by(like, (e.name for e in examples))
    composer = Composer([e for e in examples if e.name in seen], data / "labelled/points")
    network, weights, seed = None, work / f"{stage}.pt", SEED + STAGES.index(stage)
    if stage == "resnet":
        return assemble_resnet(composer, work / stage, seed)
    if stage != "trees-only":
        if not weights.exists():
            if stage == "base":
                twin = fitting.fit(composer, BASE_STEPS, BASE_RATE, seed)
            else:
                start = torch.load(work / "base.pt", weights_only=True)
                twin = fitting.fit(composer, LATER_STEPS, LATER_RATE, seed, start)
            torch.save(twin.state_dict(), weights)
        twin = fitting.Twin()
        twin.load_state_dict(torch.load(weights, weights_only=True))
        network = twin.export()
    return assemble(composer, network, work / stage, seed)


def main() -> None:
    """Build the stages that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    for name in "starter", "scripts":
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("cloudmask_core").setLevel(logging.ERROR)
    torch.set_num_threads(1)  # layers this small gain little from a second thread
    examples = examples_of(arguments.data, arguments.work)
    for stage in arguments.stages:
        log.info("Building %s.", stage)
        build(stage, examples, arguments.data, arguments.work)
        if stage in ("final", "resnet"):
            shutil.copytree(arguments.work / stage, starter.FOLDER, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
