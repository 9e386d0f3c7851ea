"""Run the Sentinel-2 paper's protocol on its own data, for someone who has it.

python -m scripts.run_paper baetens-hagolle|whus2 FOLDER OUTPUT

FOLDER holds, at any depth, the L1C products (.SAFE or .zip) and their labels, matched by tile and
date: PRODUCT/Classification/classification_map.tif for Baetens-Hagolle, and PRODUCT_Mask.tif for
WHUS2-CD, whose test products must lie under a folder named `test`. Other maskers' rasters join the
comparison if they lie under a folder named for their legend, such as `fmask` or `sen2cor`.
"""

import argparse
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.io.stream import no_progress
from cloudmask_core.jobs.rank import PAPER_SETS, contest
from cloudmask_core.models.model import load_model
from cloudmask_core.options import StudyOptions
from cloudmask_core.reports.ranking import write_ranking_page
from cloudmask_core.training.study import FITTERS, Study

log = logging.getLogger("paper")

LABELS = {"baetens-hagolle": "classification_map.tif", "whus2": "*_[Mm]ask.tif"}
PEERS = ("fmask", "sen2cor", "maja")
BEST = {"xgboost": "S+B+G+M", "rf": "S+B+M", "svm": "S+B+G+M"}  # in the paper's first phase
TRAINING_SHARE = 0.25
# The scenes of the paper's second phase, from its Table 5.
SECOND_PHASE = """
T11SPC_20180213 T21LWK_20180714 T21LWK_20180813 T29RPQ_20171218 T31TFJ_20171221 T31UDP_20180218
T32TMR_20171111 T33KWP_20180209 T34LGJ_20171013 T35JPM_20171213 T32UPU_20180422 T32UPU_20180424
"""


def by_scene(folder: Path, paths: Iterable[Path]) -> dict[str, Path]:
    """Key files by the tile and the first date in their path below `folder`."""
    found = {}
    for path in sorted(paths):
        name = str(path.relative_to(folder))
        tile, date = re.search(r"T\d\d[A-Z]{3}", name), re.search(r"(?<!\d)20\d{6}", name)
        if tile and date:
            found[f"{tile[0]}_{date[0]}"] = path
    return found


def first_phase(
    scenes: list[Path], labels: list[Path], page: Path, options: dict[str, Any]
) -> None:
    """Train on a random quarter of the pixels and test on their neighbours, which flatters."""
    study = Study(scenes, labels, "S+B+G+M+Deep", StudyOptions(**options))
    study.draw(no_progress)
    held = study.rng.random(len(study.samples)) >= TRAINING_SHARE
    rivals = [(groups, name) for groups in (*PAPER_SETS, "Deep") for name in FITTERS]
    entries = contest(study, [*rivals, ("Deep", "resnet")], [held], no_progress)
    entries.sort(key=lambda entry: -(entry.scores.balanced_accuracy or 0))
    write_ranking_page(page, entries, study.recipe, study.drawn, "75 % of the pixels, at random")


def run(legend: str, folder: Path, output: Path, **options: Any) -> None:
    """Write phase1.html for Baetens-Hagolle, and the models, masks and phase2.html for both."""
    options |= {"legend": legend, "preset": "paper", "folds": 0}
    products = by_scene(
        folder, (p for p in folder.rglob("S2*MSIL1C*") if p.suffix in (".SAFE", ".zip"))
    )
    labels = by_scene(folder, folder.rglob(LABELS[legend]))
    keys = sorted(products.keys() & labels.keys())
    tested = [key for key in keys if key in SECOND_PHASE]
    if legend == "whus2":
        tested = [key for key in keys if "test" in products[key].relative_to(folder).parts]
    trained = [key for key in keys if key not in tested]
    if not (trained and tested):
        raise CloudmaskError(f"Found {len(trained)} scenes to train on and {len(tested)} to test.")
    pairs = [products[key] for key in trained], [labels[key] for key in trained]
    output.mkdir(parents=True, exist_ok=True)
    if legend == "baetens-hagolle":
        log.info("Phase 1, on %d scenes.", len(trained))
        first_phase(*pairs, output / "phase1.html", options)

    masks: dict[tuple[str, str], list[Any]] = {}
    deep: Recipe | None = None  # the ResNet is trained once, and its features serve the others
    for classifier, groups in *BEST.items(), *((name, "Deep") for name in ("resnet", *BEST)):
        log.info("Phase 2: %s.", name := f"{classifier} {groups}")
        path = output / f"{name}.cloudmask"
        jobs.train(*pairs, path, features=deep or groups, classifier=classifier, **options)
        if classifier == "resnet":
            deep = load_model(path).recipe
        masks[name, "cloudmask"] = [
            jobs.predict(products[key], output / name / f"{key}.tif", model=path).output
            for key in tested
        ]
    for peer in PEERS:
        theirs = by_scene(folder, folder.glob(f"**/{peer}/**/*.*"))
        if theirs.keys() >= set(tested):
            masks[peer, peer] = [theirs[key] for key in tested]
    jobs.compare(
        [labels[key] for key in tested],
        list(zip(*masks.values(), strict=True)),
        output / "phase2.html",
        reference_legend=legend,
        legend=[own for _, own in masks],
        names=[name for name, _ in masks],
        table=output / "phase2.csv",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("legend", choices=LABELS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--samples", type=int, default=400_000, help="pixels to draw")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        run(**vars(parser.parse_args()))
    except CloudmaskError as error:
        parser.exit(1, f"Error: {error}\n")
