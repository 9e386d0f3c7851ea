"""A correction of a model's probabilities that acts only on pixels like the ones that were drawn.

It is kernel logistic regression on top of the model: each class's odds are multiplied by exp(f),
where f is a sum of Gaussian bumps in the space of a few planes. Far from them f is 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.choices import BANDS
from cloudmask_core.features.windows import decay
from cloudmask_core.simd import kernel

# What makes pixels alike: how far each plane may differ, and its floor if that is in logarithms.
LIKENESS = {
    **dict.fromkeys(BANDS, (0.6, 0.04)),
    "blue_red": (0.1, 0.0),
    "ndvi": (0.2, 0.0),
    "B02_mean_5": (0.6, 0.04),
    "B02_max_5": (0.6, 0.04),
    "B02_roughness_5": (2.0, 0.003),
    "B02_mean_20": (0.6, 0.04),
    "B08_mean_20": (0.6, 0.04),
}
LEAST_SHARE = np.float32(0.002)  # no class is ruled out so firmly that it cannot come back
MOST_CENTRES, CLOSE = 96, 0.1  # a pixel within this squared distance of a centre needs no other
VARIANCES = (3, 10, 30, 100, 300)  # of f before any label is seen: how bold the correction is
ENOUGH = 0.9  # the share of the drawn pixels that must come out right
CHUNK = 512


@dataclass(frozen=True)
class Refinement:
    """A pixel's place is each plane over `reach`; where `floor` is not 0, log(plane + floor)."""

    planes: Array  # (inputs), positions in the recipe
    reach: Array  # (inputs)
    floor: Array  # (inputs)
    centres: Array  # (bumps, inputs)
    weight: Array  # (bumps, classes)

    def __post_init__(self) -> None:
        coerce(self, "i4 f4 f4 f4 f4")

    @classmethod
    def empty(cls, names: Sequence[str], usable: Sequence[str], classes: int) -> "Refinement":
        """Return the correction that changes nothing, on the `usable` planes among `names`."""
        used = [name for name in LIKENESS if name in usable]
        reach, floor = np.transpose([LIKENESS[name] for name in used])
        positions = np.array([names.index(name) for name in used])
        return cls(positions, reach, floor, np.zeros((0, len(used))), np.zeros((0, classes)))

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless every index is in range: the kernel does not look."""
        bumps, inputs = self.centres.shape
        if not (
            self.planes.shape == self.reach.shape == self.floor.shape == (inputs,)
            and self.weight.shape == (bumps, classes)
            and 0 <= self.planes.min() <= self.planes.max() < planes
            and all(np.isfinite(values).all() for values in vars(self).values())
            and self.reach.min() > 0 <= self.floor.min()
        ):
            raise ValueError("its refinement is not well formed")

    def renumbered(self, numbers: Array) -> "Refinement":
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

    def correct(self, shares: Array, planes: Array) -> Array:
        """Return corrected probabilities (classes, pixels)."""
        gain = np.exp(_bumps(self.places(planes), self.centres, self.weight).clip(-40, 40))
        shares = shares * gain + LEAST_SHARE * np.maximum(gain - 1, 0)
        return np.asarray(shares / shares.sum(axis=0))

    def fitted(self, shares: Array, planes: Array, allowed: Array, weights: Array) -> "Refinement":
        """Add the gentlest bumps that put nearly all the drawn pixels in a class that is `allowed`.

        `shares` are the model's probabilities so far; they and `allowed` are (classes, pixels).
        """
        from scipy import optimize, special  # noqa: PLC0415 - prediction does without it

        places = self.places(planes)
        centres = _spread_out(places)
        identity = np.eye(len(centres), dtype=np.float32)
        values, vectors = np.linalg.eigh(_bumps(centres.T.copy(), centres, identity).astype(float))
        whitening = vectors[:, values > 1e-3] / np.sqrt(values[values > 1e-3])
        design, start = (
            whitening.T @ _bumps(places, centres, identity),
            np.log(shares + LEAST_SHARE),
        )

        def loss(flat: Array, variance: float) -> tuple[float, Array]:
            logs = special.log_softmax(start + flat.reshape(len(start), -1) @ design, axis=0)
            right = special.logsumexp(logs, axis=0, b=allowed)
            errors = (np.exp(logs) - allowed * np.exp(np.minimum(logs - right, 0))) * weights
            slope = (errors @ design.T).ravel() + flat / variance
            return flat @ flat / (2 * variance) - right @ weights, slope

        found = np.zeros(len(start) * len(design))
        for variance in VARIANCES:
            found = optimize.minimize(loss, found, variance, "L-BFGS-B", jac=True).x
            best = np.argmax(start + found.reshape(len(start), -1) @ design, axis=0)
            if np.average(allowed[best, np.arange(len(best))], weights=weights) >= ENOUGH:
                break
        weight = whitening @ found.reshape(len(start), -1).T
        return replace(
            self,
            centres=np.vstack([self.centres, centres]),
            weight=np.vstack([self.weight, weight]),
        )


def _spread_out(places: Array) -> Array:
    """Choose centres among the pixels, each time the one furthest from those so far."""
    distance, centres = np.full(places.shape[1], np.inf), list[Array]()
    while len(centres) < MOST_CENTRES and distance.max() > CLOSE:
        centres.append(places[:, distance.argmax()])
        distance = np.minimum(distance, np.square(places - centres[-1][:, None]).sum(axis=0))
    return np.array(centres)


@kernel
def _bumps(places: Array, centres: Array, weight: Array) -> Array:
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
            for x in range(len(near)):
                near[x] = decay(np.float32(0.5) * near[x])
            for c, factor in enumerate(weight[bump]):
                into = out[c, start:]
                for x in range(len(near)):
                    into[x] += factor * near[x]
    return out
