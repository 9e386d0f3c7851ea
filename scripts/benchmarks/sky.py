"""The sky descriptors on one thread beside plain torchvision and scikit-image, and WML."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from skimage.feature import local_binary_pattern
from torchvision import transforms

from cloudmask_core.arrays import Array
from cloudmask_core.sky import hub, lbp, metric, vgg
from cloudmask_core.sky.descriptor import Descriptor
from cloudmask_core.sky.examples import Examples
from cloudmask_core.sky.photos import MEAN, SPREAD, read_photo
from scripts.benchmarks.timing import Row, best_of

PHOTOS = 40


def _their_histograms(maps: Array) -> Array:
    counts = []
    for plane in maps:
        coded = [
            (local_binary_pattern(plane, p, r, "uniform").astype(int), p) for p, r in lbp.SCALES
        ]
        counts.append(
            [
                np.bincount(region.ravel(), minlength=points + 2)
                for codes, points in coded
                for grid in lbp.GRIDS
                for rows in np.array_split(codes, grid)
                for region in np.array_split(rows, grid, axis=1)
            ]
        )
    pooled: Array = np.max([np.concatenate(each) for each in counts], axis=0)
    return pooled


def sky(data: Path, work: Path) -> Iterator[Row]:
    """Time real photos."""
    paths = sorted(data.glob("sky/clouds_photos/*/*"))[::20][:PHOTOS]
    network = vgg.load("vgg16", hub.fetch("vgg16"), 4)
    descriptor = Descriptor("tdlbp", "vgg16", (4,), 8, "root", vgg.export(network, 4))
    prepare = transforms.Compose(
        [
            transforms.Resize((224, 224)),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, SPREAD),
        ]
    )

    def their_maps(path: Path) -> Array:
        with torch.inference_mode():
            maps = network.features[:9](prepare(Image.open(path).convert("RGB"))[None])
        sums: Array = maps.reshape(8, 16, 112, 112).sum(1).numpy()
        return sums

    with descriptor.running() as describe:
        maps = [their_maps(path) for path in paths]
        ours = best_of(3, lambda: [lbp.pooled(lbp.histograms(m), True, "root") for m in maps])
        theirs = best_of(2, lambda: [_their_histograms(m) for m in maps])
        yield Row(f"LBP of 8 maps, {PHOTOS} photos, one thread", ours, "scikit-image", theirs)
        ours = best_of(3, lambda: [describe(read_photo(path).pixels) for path in paths])
        theirs = best_of(2, lambda: [_their_histograms(their_maps(path)) for path in paths])
        peer = "torchvision and scikit-image"
        yield Row(f"TDLBP from the file, {PHOTOS} photos, one thread", ours, peer, theirs)
    rng = np.random.default_rng(0)
    values = rng.random((5000, lbp.LENGTH), np.float32)
    examples = Examples(values, rng.integers(7, size=5000), np.arange(5000) < 1500)
    ours = best_of(2, lambda: metric.learn(examples, True, 150, ["corrected", "printed"], False, 0))
    yield Row("WML on 5,000 photos, with the choice of its form", ours, "", None)
