"""A correction of a model's probabilities that acts only on pixels like the ones that were drawn.

It is kernel logistic regression on top of the model: each class's odds are multiplied by exp(f),
where f is a sum of Gaussian bumps in the space of a few planes. Far from them f is 0.
It is fitted to the drawn pixels, and to anchors: pixels whose probabilities should stay.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.compiling import kernel
from cloudmask_core.features.windows import decay
from cloudmask_core.sensors.missions import BLUE, GREEN, NIR, RED, SWIR1, SWIR2

# What makes pixels alike: how far each plane may differ, and its floor if that is in logarithms.
SURFACE = {
    **dict.fromkeys((BLUE, GREEN, RED, NIR), (0.25, 0.04)),
    **dict.fromkeys((SWIR1, SWIR2), (0.45, 0.04)),
    "blue_red": (0.1, 0.0),
    "ndvi": (0.2, 0.0),
    **dict.fromkeys(("B02_mean_5", "B02_max_5", "B02_mean_20", "B08_mean_20"), (1.2, 0.04)),
}
# These keep a correction to its setting: the 2 km around a pixel, and how sure the network is.
SETTING = {
    "B02_min_72": (0.12, 0.04),
    "B02_roughness_72": (0.45, 0.003),
    "network_cloud": (2.5, 0.0),
    "network_shadow": (2.0, 0.0),
}
LIKENESS = SURFACE | SETTING
LEAST_SHARE = np.float32(0.002)  # no class is ruled out so firmly that it cannot come back
MOST_CENTRES, CLOSE = 64, 0.15  # a pixel within this squared distance of a centre needs no other
PASSES = ((1, 1.7), (16, 12), (64, 100))  # the bumps' sharpness, and the variance of their prior
NEW_SURFACE = (4, 12)  # the same, of a pass that ignores the setting
FEW_RIVALS = 1.5  # reference pixels of another class under such a bump: with more, it is not made
LEAST_EVIDENCE = 10  # even one polygon counts as this many observations
ENOUGH = 0.85  # the share of the drawn mistakes, and of the other drawn pixels, to get right
MARGIN = 0.3  # in log-odds: by which a mistake is put right, as the model may be surer elsewhere
FELT = 0.05  # the least height of a bump that an anchor is tested against
CHUNK = 512


class Evidence(NamedTuple):
    """Pixels to fit to. Drawn ones should get a class that is `allowed`; anchors, keep its odds."""

    planes: Array  # (planes, pixels); a NaN is like any value
    probabilities: Array  # (classes, pixels), the model's so far
    allowed: Array  # (classes, pixels)
    weights: Array


@dataclass(frozen=True)
class Refinement:
    """A pixel's place is each plane over `reach`; where `floor` is not 0, log(plane + floor)."""

    planes: Array  # (inputs), positions in the recipe
    reach: Array  # (inputs)
    floor: Array  # (inputs)
    centres: Array  # (bumps, inputs); NaN where a bump ignores an input
    sharpness: Array  # (bumps); a bump is exp(-sharpness * squared distance / 2)
    weight: Array  # (bumps, classes)

    def __post_init__(self) -> None:
        coerce(self, "i4 f4 f4 f4 f4 f4")

    @classmethod
    def empty(cls, names: Sequence[str], classes: int) -> Refinement:
        """Return the correction that changes nothing, on a recipe's planes."""
        used = [name for name in LIKENESS if name in names]
        reach, floor = np.transpose([LIKENESS[name] for name in used])
        positions = np.array([names.index(name) for name in used])
        none = np.zeros((0, len(used))), np.zeros(0), np.zeros((0, classes))
        return cls(positions, reach, floor, *none)

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless every index is in range: the kernel does not look."""
        bumps, inputs = self.centres.shape
        if not (
            self.planes.shape == self.reach.shape == self.floor.shape == (inputs,)
            and (self.sharpness.shape, self.weight.shape) == ((bumps,), (bumps, classes))
            and 0 <= self.planes.min() <= self.planes.max() < planes
            and not np.isinf(self.centres).any()
            and all(
                np.isfinite(a).all() for a in (self.reach, self.floor, self.sharpness, self.weight)
            )
            and min(self.reach.min(), self.sharpness.min()) > 0 <= self.floor.min()
        ):
            raise ValueError("its refinement is not well formed")

    def renumbered(self, numbers: Array) -> Refinement:
        """Return the same correction with `numbers[plane]` for each plane."""
        return replace(self, planes=numbers[self.planes])

    def places(self, planes: Array) -> Array:
        """Return (inputs, pixels) for planes (planes, pixels)."""
        places = planes[self.planes]
        for values, reach, floor in zip(places, self.reach, self.floor, strict=True):
            if floor:
                np.log(np.maximum(values, 0) + floor, out=values)
            values /= reach
        return np.asarray(places)

    def correct(self, probabilities: Array, planes: Array) -> Array:
        """Return corrected probabilities (classes, pixels)."""
        f = _bumps(self.places(planes), self.centres, self.sharpness, self.weight)
        gain = np.exp(f.clip(-40, 40))
        probabilities = probabilities * gain + LEAST_SHARE * np.maximum(gain - 1, 0)
        return np.asarray(probabilities / probabilities.sum(axis=0))

    def fitted(
        self, drawn: Evidence, nearby: Evidence, known: Evidence, setting: Array
    ) -> Refinement:
        """Add bumps that put the drawn pixels in a class that is allowed, and spare the anchors.

        A surface like nothing that is `known` is corrected anywhere: its bumps ignore the inputs
        that `setting` marks. Next come wide, gentle bumps. Narrow ones then see to the pixels that
        are still wrong, where bolder wide ones would spoil much that was right.
        """
        own = np.arange(len(drawn.weights))
        drawn = drawn._replace(weights=drawn.weights * max(LEAST_EVIDENCE / drawn.weights.sum(), 1))
        planes, probabilities, allowed, weights = map(
            np.hstack, zip(drawn, nearby, known, strict=True)
        )
        places, start, result = self.places(planes), np.log(probabilities + LEAST_SHARE), self
        start[:, own] -= MARGIN * drawn.allowed * ~allowed[start[:, own].argmax(axis=0), own]
        pixels = np.nan_to_num(places[:, own])
        surfaces = np.where(setting[:, None], np.float32("nan"), pixels)
        wrong = ~allowed[start[:, own].argmax(axis=0), own]
        new = _are_new(
            surfaces[:, wrong], drawn.allowed[:, wrong], self.places(known.planes), known
        )
        passes = [(surfaces[:, wrong], NEW_SURFACE)] * new + [(pixels, each) for each in PASSES]
        for among, (sharpness, variance) in passes:
            centres = _spread_out(among, CLOSE / sharpness)
            steep = np.full(len(centres), sharpness, np.float32)
            odds = np.exp(start - start.max(axis=0))
            share = (odds * allowed).sum(axis=0) / odds.sum(axis=0)
            share[own] = 1
            weight = _regress(places, centres, steep, start, allowed, weights * variance, share)
            result = replace(
                result,
                centres=np.vstack([result.centres, centres]),
                sharpness=np.append(result.sharpness, steep),
                weight=np.vstack([result.weight, weight]),
            )
            start = start + _bumps(places, centres, steep, weight)
            right = allowed[start[:, own].argmax(axis=0), own]
            if all(drawn.weights[part] @ (right[part] - ENOUGH) >= 0 for part in (wrong, ~wrong)):
                break
        return result


def _are_new(surfaces: Array, allowed: Array, places: Array, known: Evidence) -> bool:
    """Whether nearly all of some pixels are unlike the known ones of other classes."""
    some = np.s_[:, :: surfaces.shape[1] // MOST_CENTRES + 1]
    centres, rival = surfaces[some].T.copy(), ~allowed[some][known.probabilities.argmax(axis=0)].T
    steep, each = np.full(len(centres), NEW_SURFACE[0], "f4"), np.eye(len(centres), dtype="f4")
    rivals = (_bumps(places, centres, steep, each) * rival).sum(axis=1)
    return bool(len(rivals) and np.mean(rivals < FEW_RIVALS) >= ENOUGH)


def anchored(planes: Array, probabilities: Array, kinds: Array, weight: float) -> Evidence:
    """Return pixels that should keep the odds of their `kinds` of class, such as cloud."""
    allowed = kinds[:, None] == kinds[probabilities.argmax(axis=0)]
    return Evidence(planes, probabilities, allowed, np.full(allowed.shape[1], weight))


def _regress(places: Array, centres: Array, sharpness: Array, *pixels: Array) -> Array:
    """Return the bumps' likeliest weights, under a prior that gives f a variance of 1."""
    from scipy import optimize  # noqa: PLC0415 - prediction does without it

    each = centres, sharpness, np.eye(len(centres), dtype=np.float32)
    values, vectors = np.linalg.eigh(_bumps(centres.T.copy(), *each).astype(float))
    whitening = vectors[:, values > 1e-3] / np.sqrt(values[values > 1e-3])
    heights = _bumps(places, *each)
    near = (heights.max(axis=0) > FELT) | (pixels[-1] == 1)
    design = whitening.T @ heights[:, near]
    start, allowed, weights, share = (values[..., near] for values in pixels)

    def loss(flat: Array) -> tuple[float, Array]:
        scores = start + flat.reshape(len(start), -1) @ design
        odds = np.exp(scores - scores.max(axis=0))
        odds /= odds.sum(axis=0)
        right, wrong = ((odds * side).sum(axis=0) + 1e-30 for side in (allowed, ~allowed))
        errors = odds * (1 - np.where(allowed, share / right, (1 - share) / wrong)) * weights
        fit = share * np.log(right) + (1 - share) * np.log(wrong)
        return flat @ flat / 2 - fit @ weights, (errors @ design.T).ravel() + flat

    none = np.zeros(len(start) * len(design))
    found = optimize.minimize(loss, none, method="L-BFGS-B", jac=True, options={"ftol": 1e-5})
    return np.asarray(whitening @ found.x.reshape(len(start), -1).T, np.float32, "C")


def _spread_out(places: Array, close: float) -> Array:
    """Choose centres among the pixels, each time the one furthest from those so far."""
    distance, centres = np.full(places.shape[1], np.inf), list[Array]()
    while len(centres) < MOST_CENTRES and distance.max() > close:
        centres.append(places[:, distance.argmax()])
        distance = np.minimum(distance, np.nansum(np.square(places - centres[-1][:, None]), axis=0))
    return np.array(centres)


@kernel
def _bumps(places: Array, centres: Array, sharpness: Array, weight: Array) -> Array:
    """Return f (classes, pixels). Every loop runs along the pixels, and so vectorises."""
    out = np.zeros((weight.shape[1], places.shape[1]), np.float32)
    for start in range(0, places.shape[1], CHUNK):
        near = np.empty(min(CHUNK, places.shape[1] - start), np.float32)
        for bump, centre in enumerate(centres):
            near[:] = 0
            for i, middle in enumerate(centre):
                line = places[i, start:]
                for x in range(len(near)):
                    square = (line[x] - middle) * (line[x] - middle)
                    near[x] += square if square == square else np.float32(0)
            steepness = np.float32(0.5) * sharpness[bump]
            for x in range(len(near)):
                near[x] = decay(steepness * near[x])
            for c, factor in enumerate(weight[bump]):
                into = out[c, start:]
                for x in range(len(near)):
                    into[x] += factor * near[x]
    return out
