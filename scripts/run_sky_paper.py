"""Redo the sky paper's tables and sweeps: python -m scripts.run_sky_paper SOURCE TARGET"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image

from cloudmask_core.arrays import Array
from cloudmask_core.io.stream import no_progress
from cloudmask_core.options import BACKBONES, SCALINGS
from cloudmask_core.sky import hub, lbp, tensors, tuning, vgg
from cloudmask_core.sky.descriptor import PARTS
from cloudmask_core.sky.examples import Examples, cross_view
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.photos import read_photo
from cloudmask_core.sky.study import SkyStudy
from scripts.labelled import print_table
from scripts.sky import baselines

Method = Callable[[Examples, Array], Array]
LAYERS, KINDS = range(1, 9), ("lbp", "dlbp", "tdlbp")
Variant = tuple[str, int, int]  # descriptor, layer and K
USUAL: dict[str, Variant] = {kind: (kind, 4, 8) for kind in KINDS}
SWEPT = [*(("tdlbp", n, 8) for n in LAYERS), *(("tdlbp", 4, k) for k in PARTS[:-1])]


def head(metric: str, **options: Any) -> Method:
    """Return one of the product's own heads."""
    settings = SkyMethod(descriptor="tdlbp", metric=metric, **options)

    def classify(train: Examples, test: Array) -> Array:
        fitted, _ = settings.fit(train, train.labels.max() + 1, either=False)
        return fitted.classify(test)[0]

    return classify


class Experiments:
    """The photos of the shared classes, with their histograms as counts."""

    def __init__(self, source: str, target: str, backbone: str) -> None:
        self.backbone, self.study = backbone, SkyStudy(source, target, SkyMethod(descriptor="lbp"))
        self.study.keep_shared()
        self.study.read(no_progress)
        self.labels, self.new = self.study.examples.labels, self.study.examples.new
        self.counts: dict[Variant, Array] = {}

    def describe(self, network: Any, variants: Iterable[Variant]) -> None:
        """Compute these descriptors in one pass over the photos."""
        wanted = list(dict.fromkeys(variants))
        layers = sorted({layer for _, layer, _ in wanted})
        trunk = vgg.Trunk(self.backbone, vgg.export(network, layers[-1]))

        def describe(pixels: Array) -> Array:
            found = dict(zip(layers, trunk.activations(pixels, layers), strict=True))
            grey, rows = np.asarray(Image.fromarray(pixels).convert("L"))[None], []
            for kind, layer, parts in wanted:
                maps = grey if kind == "lbp" else vgg.part_sums(found[layer], parts)
                counts = lbp.pooled(lbp.histograms(maps), kind == "tdlbp", "counts")
                rows.append(counts.reshape(lbp.REGIONS, -1))
            return np.array(rows)

        with tensors.torch_threads(1):
            values = self.study.values_by(describe, no_progress)
        self.counts = dict(zip(wanted, values.swapaxes(0, 1), strict=True))

    def values(self, *variants: Variant, scaling: str = "counts") -> Array:
        """Return descriptors side by side."""
        scaled = ([lbp.pooled(c[None], True, scaling) for c in self.counts[v]] for v in variants)
        return np.hstack([np.array(each) for each in scaled])

    def score(self, values: Array, method: Method, draws: int, ways: int = 2) -> list[str]:
        """Return mean plain and balanced accuracy in each direction."""
        cells = []
        for new in (self.new, ~self.new)[:ways]:
            examples, figures = Examples(values, self.labels, new), []
            for draw in range(draws):
                train, test = cross_view(self.labels, new, (0, draw))
                truth = self.labels[test]
                right = method(examples[train], values[test]) == truth
                figures.append(
                    [right.mean(), np.mean(np.bincount(truth, right) / np.bincount(truth))]
                )
            cells.append("{:.1f} / {:.1f}".format(*100 * np.mean(figures, axis=0)))
        return cells


def _table(title: str, rows: Iterable[list[Any]], ways: int = 2) -> None:
    print_table([[title, *("source to target", "target to source")[:ways]], *rows])


def pretrained(run: Experiments, network: Any) -> None:
    """Print Tables 3 to 6 and the sweeps, with VGG as it was downloaded."""
    run.describe(network, [*USUAL.values(), *SWEPT])
    tdlbp, wml = run.values(USUAL["tdlbp"]), head("wml")
    _table(
        "10 draws",
        (
            [f"{kind}, {metric}", *run.score(run.values(USUAL[kind]), head(metric), 10)]
            for metric, kind in product(("chi2", "ml", "wml"), KINDS)
        ),
    )
    others: dict[str, Method] = {
        "WML as printed": head("wml", wml_form="printed"),
        "WML corrected": head("wml", wml_form="corrected"),
        "SMOTEBoost": partial(baselines.boost, smote=True),
        "RUSBoost": partial(baselines.boost, smote=False),
        "linear": head("linear"),
    }
    _table("tdlbp, 3 draws", ([name, *run.score(tdlbp, m, 3)] for name, m in others.items()))
    _table(
        "3 draws",
        (
            [
                f"{kind}, {metric}, {s}",
                *run.score(run.values(USUAL[kind], scaling=s), head(metric), 3),
            ]
            for metric, kind, s in product(("chi2", "wml"), KINDS[::2], SCALINGS)
        ),
    )
    sets = [*((n,) for n in LAYERS), *((n, 4) for n in LAYERS if n != 4)]
    sets += [(n, 3, 4) for n in LAYERS if n not in (3, 4)]
    sweeps = {f"layers {s}": (run.values(*(("tdlbp", n, 8) for n in s)), wml) for s in sets}
    sweeps |= {f"K = {k}": (run.values(("tdlbp", 4, k)), wml) for k in PARTS[:-1]}
    sweeps |= {f"r = {r}": (tdlbp, head("wml", rank=r)) for r in (10, 50, 100, 150, 300, 756)}
    _table("tdlbp, wml, 2 draws", ([n, *run.score(*s, 2, 1)] for n, s in sweeps.items()), 1)


def fine_tuned(run: Experiments, network: Any, epochs: int) -> None:
    """Print Table 7 and what fine-tuning changes, on the first draw.

    One network serves both directions: it learns from the halves that neither direction tests on.
    """
    tested = (
        cross_view(run.labels, run.new, (0, 0))[1] | cross_view(run.labels, ~run.new, (0, 0))[1]
    )
    paths, rows = [run.study.paths[n] for n in np.flatnonzero(~tested)], []
    for stage in "pretrained", "fine-tuned":
        if stage == "fine-tuned":
            labels = run.labels[~tested]
            tuning.fine_tune(
                network, lambda n: read_photo(paths[n]).pixels, labels, epochs, 0, no_progress
            )
            run.describe(network, USUAL.values())
        for metric, kind, s in product(("chi2", "wml"), KINDS, SCALINGS):
            values = run.values(USUAL[kind], scaling=s)
            rows.append([f"{kind}, {stage}, {metric}, {s}", *run.score(values, head(metric), 1)])

    def scores(train: Examples, test: Array) -> Array:
        photos = (read_photo(run.study.paths[n]).pixels[None] for n in test)
        with torch.inference_mode(), torch.autocast("cpu", enabled=tensors.FAST_BFLOAT16):
            return np.array([int(network(tensors.as_input(p)).argmax()) for p in photos])

    rows.append(["the fine-tuned CNN", *run.score(np.arange(len(tested)), scores, 1)])
    patches = run.study.values_by(baselines.patches, no_progress)
    rows.append(["bag of words", *run.score(patches, baselines.bag_of_words, 1)])
    _table(f"1 draw; {epochs} epochs on {len(paths)} photos", rows)


def main() -> None:
    """Print the tables of docs/sky-accuracy.md. Each cell is accuracy / balanced accuracy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--backbone", choices=BACKBONES, default=BACKBONES[0])
    parser.add_argument("--epochs", type=int, default=3, help="of fine-tuning; 0 skips that table")
    given = parser.parse_args()
    run = Experiments(given.source, given.target, given.backbone)
    network = vgg.load(given.backbone, hub.fetch(given.backbone))
    pretrained(run, network)
    if given.epochs:
        fine_tuned(run, network, given.epochs)


if __name__ == "__main__":
    main()
