"""A correction of a model's probabilities that acts only on pixels like the ones that were drawn.

It is kernel logistic regression on top of the model: each class's odds are multiplied by exp(f),
where f is a sum of Gaussian bumps in the space of a few planes. Far from them f is 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.compiling import kernel
from cloudmask_core.features.windows import decay
from cloudmask_core.sensors.missions import ROLES

# What makes pixels alike: how far each plane may differ, and its floor if that is in logarithms.
LIKENESS = {
    **dict.fromkeys(ROLES, (0.6, 0.04)),
    "blue_red": (0.1, 0.0),
    "ndvi": (0.2, 0.0),
    "B02_mean_5": (0.6, 0.04),
    "B02_max_5": (0.6, 0.04),
    "B02_roughness_5": (2.0, 0.003),
    "B02_mean_20": (0.6, 0.04),
    "B08_mean_20": (0.6, 0.04),
    "B02_mean_72": (0.6, 0.04),
    "B02_min_72": (0.6, 0.04),
    "B08_mean_72": (0.6, 0.04),
    "B02_roughness_72": (0.6, 0.003),
}
LEAST_SHARE = np.float32(0.002)  # no class is ruled out so firmly that it cannot come back
MOST_CENTRES, CLOSE = 64, 0.15  # a pixel within this squared distance of a centre needs no other
PASSES = ((1, 1.2), (8, 4), (64, 16))  # the bumps' sharpness, and the variance of their prior
LEAST_EVIDENCE = 10  # even one polygon counts as this many observations
ENOUGH = 0.85  # the share of the drawn pixels that must come out right
MARGIN = 1.0  # in log-odds: by which a mistake is put right, as the model may be surer elsewhere
CHUNK = 512


@dataclass(frozen=True)
class Refinement:
    """A pixel's place is each plane over `reach`; where `floor` is not 0, log(plane + floor)."""

    planes: Array  # (inputs), positions in the recipe
    reach: Array  # (inputs)
    floor: Array  # (inputs)
    centres: Array  # (bumps, inputs)
    sharpness: Array  # (bumps); a bump is exp(-sharpness * squared distance / 2)
    weight: Array  # (bumps, classes)

    def __post_init__(self) -> None:
        coerce(self, "i4 f4 f4 f4 f4 f4")

    @classmethod
    def empty(cls, names: Sequence[str], usable: Sequence[str], classes: int) -> Refinement:
        """Return the correction that changes nothing, on the `usable` planes among `names`."""
        used = [name for name in LIKENESS if name in usable]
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
            and all(np.isfinite(values).all() for values in vars(self).values())
            and min(self.reach.min(), self.sharpness.min()) > 0 <= self.floor.min()
        ):
            raise ValueError("its refinement is not well formed")

    def renumbered(self, numbers: Array) -> Refinement:
        """Return the same correction with `numbers[plane]` for each plane."""
        return replace(self, planes=numbers[self.planes])

    def places(self, planes: Array) -> Array:
        """Return (inputs, pixels) for planes (planes, pixels)."""
        places = np.nan_to_num(planes[self.planes], copy=False)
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
        self, probabilities: Array, planes: Array, allowed: Array, weights: Array
    ) -> Refinement:
        """Add bumps that put the drawn pixels in a class that is `allowed`.

        `probabilities` are the model's so far; they and `allowed` are (classes, pixels).
        Wide, gentle bumps come first. Narrow ones then see to the pixels that are still wrong,
        where bolder wide ones would spoil much that was right.
        """
        places, start = self.places(planes), np.log(probabilities + LEAST_SHARE)
        start -= MARGIN * allowed * ~allowed[start.argmax(axis=0), np.arange(len(weights))]
        weights, result = weights * max(LEAST_EVIDENCE / weights.sum(), 1), self
        for sharpness, variance in PASSES:
            centres = _spread_out(places, CLOSE / sharpness)
            steep = np.full(len(centres), sharpness, np.float32)
            weight = _regress(places, centres, steep, start, allowed, weights * variance)
            result = replace(
                result,
                centres=np.vstack([result.centres, centres]),
                sharpness=np.append(result.sharpness, steep),
                weight=np.vstack([result.weight, weight]),
            )
            start = start + _bumps(places, centres, steep, weight)
            right = allowed[start.argmax(axis=0), np.arange(len(weights))]
            if np.average(right, weights=weights) >= ENOUGH:
                break
        return result


def _regress(
    places: Array, centres: Array, sharpness: Array, start: Array, allowed: Array, weights: Array
) -> Array:
    """Return the bumps' likeliest weights, under a prior that gives f a variance of 1."""
    from scipy import optimize, special  # noqa: PLC0415 - prediction does without it

    each = centres, sharpness, np.eye(len(centres), dtype=np.float32)
    values, vectors = np.linalg.eigh(_bumps(centres.T.copy(), *each).astype(float))
    whitening = vectors[:, values > 1e-3] / np.sqrt(values[values > 1e-3])
    design = whitening.T @ _bumps(places, *each)

    def loss(flat: Array) -> tuple[float, Array]:
        logs = special.log_softmax(start + flat.reshape(len(start), -1) @ design, axis=0)
        right = special.logsumexp(logs, axis=0, b=allowed)
        errors = (np.exp(logs) - allowed * np.exp(np.minimum(logs - right, 0))) * weights
        return flat @ flat / 2 - right @ weights, (errors @ design.T).ravel() + flat

    found = optimize.minimize(loss, np.zeros(len(start) * len(design)), method="L-BFGS-B", jac=True)
    return np.asarray(whitening @ found.x.reshape(len(start), -1).T, np.float32, "C")


def _spread_out(places: Array, close: float) -> Array:
    """Choose centres among the pixels, each time the one furthest from those so far."""
    distance, centres = np.full(places.shape[1], np.inf), list[Array]()
    while len(centres) < MOST_CENTRES and distance.max() > close:
        centres.append(places[:, distance.argmax()])
        distance = np.minimum(distance, np.square(places - centres[-1][:, None]).sum(axis=0))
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
                    near[x] += (line[x] - middle) * (line[x] - middle)
            steepness = np.float32(0.5) * sharpness[bump]
            for x in range(len(near)):
                near[x] = decay(steepness * near[x])
            for c, factor in enumerate(weight[bump]):
                into = out[c, start:]
                for x in range(len(near)):
                    into[x] += factor * near[x]
    return out
