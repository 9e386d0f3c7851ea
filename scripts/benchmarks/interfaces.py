"""Every job through Python, the command and `qgis_process`; and how each grows with its scene."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio

from cloudmask_core import jobs
from cloudmask_core.options import CLASSIFIERS, DESCRIPTORS
from scripts.benchmarks import products, seasons
from scripts.benchmarks.timing import CLOUDMASK, Table, best_of, command

DRAWN = 60  # pixels a side, of a grid of labelled ones


class Case(NamedTuple):
    """`inputs` go by position in Python, and have their Processing keys; `options` go by name."""

    job: str
    inputs: dict[str, Any]
    output: Path
    options: dict[str, Any]

    def call(self) -> None:
        """Run it in this process."""
        getattr(jobs, self.job)(*self.inputs.values(), self.output, **self.options)

    def words(self) -> list[object]:
        """Return the command."""
        first = "--scene=" if self.job in ("train", "rank") else ""
        named = self.inputs | self.options
        words = [f"{first if k == 'INPUT' else f'--{k.lower()}='}{v}" for k, v in named.items()]
        return [*CLOUDMASK, *self.job.removesuffix("_folder").split("_"), *words, "-o", self.output]

    def processing(self) -> list[object]:
        """Return the `qgis_process` command."""
        named = {key.upper(): value for key, value in (self.inputs | self.options).items()}
        for key, values in ("CLASSIFIER", CLASSIFIERS), ("DESCRIPTOR", DESCRIPTORS):
            named |= {key: values.index(named[key])} if key in named else {}
        keys = [f"{key}={value}" for key, value in {**named, "OUTPUT": self.output}.items()]
        return ["qgis_process", "run", f"cloudmask:{self.job.replace('_', '')}", "--", *keys]


def _cases(scene: Path, work: Path, stack: dict[str, Any]) -> Iterator[Case]:
    mask, few, tif = (
        jobs.predict(scene, work / "labels.tif").output,
        work / "few.tif",
        work / "o.tif",
    )
    with rasterio.open(mask) as given, rasterio.open(few, "w", **given.profile) as drawn:
        codes, step = given.read(1), given.width // DRAWN
        kept = np.arange(given.width) % step < 3  # whole pixels of the model's
        drawn.update_tags(**given.tags())  # which give its legend
        drawn.write(codes.clip(5) * kept * kept[:, None], 1)
    pair, model, page = {"INPUT": scene, "LABELS": mask}, work / "o.cloudmask", work / "o.html"
    yield Case("predict", {"INPUT": scene}, tif, {})
    yield Case("features", {"INPUT": scene}, tif, stack)
    yield Case("binarize", {"INPUT": mask}, tif, {})
    yield Case("polygons", {"INPUT": mask}, work / "o.gpkg", {})
    yield Case("apply", {"INPUT": scene}, tif, {"mask": mask})
    yield Case("compare", {"REFERENCE": mask, "MASK": mask}, page, {})
    yield Case("refine", {"INPUT": scene, "LABELS": few}, model, {})
    yield Case("train", pair, model, {})
    yield Case("rank", pair, page, {"features": "S+B+M", "classifier": "xgboost"})


def _sky_cases(data: Path, work: Path) -> Iterator[Case]:
    for view in data.glob("sky/*/"):
        for folder in view.glob("c[iu]*/"):
            (into := work / view.name / folder.name).mkdir(parents=True, exist_ok=True)
            for path in sorted(folder.iterdir())[:12]:
                shutil.copyfile(path, into / path.name)
    old, new, model = work / "ccsn", work / "clouds_photos", work / "sky.cloudmask"
    yield Case("sky_train", {"SOURCE": old}, model, {"target": new})
    yield Case("sky_classify", {"INPUT": new}, work / "o.csv", {"model": model})
    yield Case("sky_evaluate", {"SOURCE": old, "TARGET": new}, work / "o.html", {})


def _row(case: Case, name: str, times: int) -> list[object]:
    def fresh() -> None:
        if case.job == "predict_folder":
            shutil.rmtree(case.output, ignore_errors=True)

    python = best_of(times, lambda: (fresh(), case.call()))  # type: ignore[func-returns-value]
    fresh()
    ours = command(times, *case.words())
    fresh()
    qgis = command(times, *case.processing()).seconds if shutil.which("qgis_process") else np.nan
    seconds = (f"{each:.2f}" for each in (python, ours.seconds, qgis))
    return [case.job.replace("_", " "), name, *seconds, f"{ours.megabytes:.0f}"]


def interfaces(data: Path, work: Path) -> Table:
    """Seconds through each interface, and the command's peak memory."""
    rows: Table = [["job", "input", "Python", "command", "`qgis_process`", "MB"]]
    for name, side, size in ("chip", 512, 10), ("60 m tile", 1830, 60):
        for case in _cases(products.stack(data, work, side, size), work, {}):
            rows.append(_row(case, name, 1 if case.job in ("train", "rank") else 2))
    whole = Case("predict", {"INPUT": products.safe(data, work)}, work / "o.tif", {})
    rows.append(_row(whole, "full SAFE", 1))  # `scale` has the other jobs on it
    (chips := work / "chips").mkdir(exist_ok=True)
    for number in range(50):
        shutil.copyfile(work / "scene512.tif", chips / f"{number}.tif")
    rows.append(_row(Case("predict_folder", {"INPUT": chips}, work / "masks", {}), "50 chips", 1))
    season = work / "season3"
    zones = seasons.write_stack(data, *seasons.STACKS["15 dates of 1308 x 1164"], season)
    for job, name, options in ("series", "o.csv", {"zones": zones}), ("composite", "o.tif", {}):
        rows.append(_row(Case(job, {"INPUT": season}, work / name, options), "15 dates", 1))
    for case in _sky_cases(data, work):
        case.call()
        rows.append(_row(case, "48 photos a camera", 1))
    return rows


def scale(data: Path, work: Path) -> Table:
    """The commands on a tenth of a tile and on a whole one, at 10 m."""
    runs: dict[str, list[Any]] = {}
    for side in 3472, products.TILE:
        scene, stack = products.safe(data, work, side), {"features": "S+M", "use-bands": "B02,B08"}
        extras = {"probabilities": work / "p.tif", "buffer": 100, "min-area": 5000}
        full = Case("predict", {"INPUT": scene}, work / "o.tif", extras)
        cases = (c for c in _cases(scene, work, stack) if c.job not in ("rank", "polygons"))
        for case in *cases, full:
            name = "predict, with probabilities and clean-up" if case is full else case.job
            runs.setdefault(name, []).append(command(1, *case.words()))
    rows: Table = [["job", "time grows by", "MB on the tenth", "memory grows by"]]
    for job, (small, large) in runs.items():
        memory = f"{small.megabytes:.0f}", f"{large.megabytes / small.megabytes:.2f}"
        rows.append([job, large.seconds / small.seconds, *memory])
    return rows
