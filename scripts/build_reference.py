"""Rebuild the bundled reference pixels: python -m scripts.build_reference DATA

The installed model masks every chip that people did not label. The pixels of each class that it is
sure of are clustered, and each cluster's mean is kept. Run it after scripts.build_starter.
"""

import argparse
import logging
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from cloudmask_core.arrays import Array
from cloudmask_core.features.recipe import PlaneMaker, Recipe
from cloudmask_core.masks.codes import CLASS_NAMES
from cloudmask_core.models import reference, starter
from cloudmask_core.models.refinement import LIKENESS
from scripts.starter import corpus
from scripts.starter.planes import BANDS

CLUSTERS = dict(zip(CLASS_NAMES, (700, 300, 400, 1100, 250, 250), strict=True))
FEWEST = 5  # pixels in a cluster that is kept: the mean of one would be a piece of its scene
SURE, FROM_A_CHIP, SIZE = 0.7, 60, 30  # a probability; pixels of each class; metres


def planes_of(image: Array, recipe: Recipe, names: list[str]) -> Array:
    """Return the named planes (names, pixels) of reflectance in the order of `BANDS`."""
    maker, shape = PlaneMaker(recipe, names), image.shape[1:]
    margins = [(maker.halo, maker.halo + maker.aligned(side) - side) for side in shape]
    bands = image[[BANDS.index(band) for band in maker.bands]]
    padded = np.pad(bands, [(0, 0), *margins], constant_values=np.nan)
    return maker(padded, shape)[0].reshape(len(names), -1)


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    logging.disable(logging.WARNING)
    model, rng = starter.load_starter(starter.FOLDER / starter.SWIR), np.random.default_rng(0)
    recipe = Recipe(BANDS, "S+C+N", SIZE, BANDS[4:], network=model.recipe.network)
    names = list(dict.fromkeys([*BANDS, *model.plane_names, *filter(recipe.names.count, LIKENESS)]))
    found: dict[int, list[tuple[Array, str]]] = {code: [] for code in CLASS_NAMES}
    for chip in corpus.unlabelled(parser.parse_args().data, SIZE):
        planes = planes_of(chip.image, recipe, names)
        planes = planes[:, ~np.isnan(planes[0])]
        probabilities = model.probabilities(planes[list(map(names.index, model.plane_names))])
        for code, own in zip(CLASS_NAMES, probabilities, strict=True):
            chosen = rng.permutation(np.flatnonzero(own > SURE))[:FROM_A_CHIP]
            found[code] += [(pixel, chip.source) for pixel in planes[:, chosen].T]
    means = [_means(found[code], count, names) for code, count in CLUSTERS.items()]
    codes = np.repeat(list(CLUSTERS), [each.shape[1] for each in means]).astype(np.uint8)
    digest = starter.starter_network().digest
    stored = np.hstack(means).astype(np.float16)
    np.savez_compressed(reference.FILE, names=names, planes=stored, codes=codes, digest=digest)


def _means(pixels: list[tuple[Array, str]], count: int, names: list[str]) -> Array:
    """A large source counts for more, but far less than its size."""
    values, sizes = np.array([pixel for pixel, _ in pixels]), Counter(s for _, s in pixels)
    scores = np.char.startswith(names, "network_")
    spread = np.where(scores, values / 12, np.cbrt(np.nan_to_num(values, nan=-0.1)))
    weights = [sizes[source] ** -0.5 for _, source in pixels]
    clusters = MiniBatchKMeans(count, random_state=0).fit_predict(spread, sample_weight=weights)
    members = (
        np.ma.masked_invalid(values[clusters == n])
        for n in np.flatnonzero(np.bincount(clusters) >= FEWEST)
    )
    print(np.sum(np.isin(np.bincount(clusters), range(1, FEWEST))), "small clusters are left out")
    return np.array([each.mean(axis=0).filled(np.nan) for each in members]).T


if __name__ == "__main__":
    main()
