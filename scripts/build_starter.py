"""Rebuild the bundled models from a data folder: python -m scripts.build_starter DATA WORK

Needs torch and ukis-csmask (docs/model-card.md). What each stage makes is kept in WORK, and is not
made again while it is there. `base` learns from no site that is scored. Each fold goes on from it
with half of those, to be scored on the rest. `final` goes on from the mean of the folds with every
site, and is the one installed.
"""

import argparse
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from cloudmask_core.models import starter
from scripts.starter import corpus, dates, fitting, folds, planes, targets, teacher
from scripts.starter.assembly import assemble, assemble_resnet
from scripts.starter.compose import Composer
from scripts.starter.export import export
from scripts.starter.network import UNet

log = logging.getLogger("starter")

PATCHES = {"base": 190_000, **dict.fromkeys(folds.FOLDS, 190_000), "final": 320_000}
STARTS = {**dict.fromkeys(folds.FOLDS, ("base",)), "final": folds.FOLDS}
STAGES = (*PATCHES, "resnet")


def examples_of(data: Path, work: Path) -> list[planes.Example]:
    """Label every chip."""
    if not (path := work / "examples.npz").exists():
        chips = [*corpus.labelled(data), *corpus.unlabelled(data)]
        changes = dates.changes(chips)
        taught = ((chip, teacher.opinions(chip, work / "teacher")) for chip in chips)
        planes.save([targets.label(c, said, changes.get(c.name)) for c, said in taught], path)
    return planes.load(path)


def build(stage: str, examples: Sequence[planes.Example], given: argparse.Namespace) -> None:
    """Make one stage's network, if it is not there yet, and its models."""
    seed, weights = STAGES.index(stage), given.work / f"{stage}.pt"
    if stage == "resnet" or not weights.exists():
        seen = [example for example in examples if folds.sees(stage, example.site)]
        composer = Composer(seen, given.data / "labelled/points")
        if stage == "resnet":
            return assemble_resnet(composer, given.work / stage, seed)
        earlier = [torch.load(given.work / f"{name}.pt") for name in STARTS.get(stage, ())]
        start = {key: sum(e[key] for e in earlier) / len(earlier) for e in earlier for key in e}
        patches = round(PATCHES[stage] * given.times)
        torch.save(fitting.fit(composer, patches, seed, given.minutes, start).state_dict(), weights)
    unet = UNet()
    unet.load_state_dict(torch.load(weights, weights_only=True))
    return assemble(export(unet), given.work / stage)


def main() -> None:
    """Build the stages that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--times", type=float, default=1, help="train so many times as long")
    parser.add_argument("--minutes", type=float, default=np.inf, help="the most for each network")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    for name in "starter", "scripts":
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("cloudmask_core").setLevel(logging.ERROR)
    examples = examples_of(given.data, given.work)
    for stage in given.stages:
        log.info("Building %s.", stage)
        build(stage, examples, given)
        if stage in ("final", "resnet"):
            shutil.copytree(given.work / stage, starter.FOLDER, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
