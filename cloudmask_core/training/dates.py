"""One layer of shapes over several dates: on which of them each shape's class is true."""

from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.masks.codes import Meaning
from cloudmask_core.sensors.missions import BLUE, GREEN, NIR
from cloudmask_core.training.samples import Samples

BRIGHTER, DARKER = 0.04, 0.65  # than the shape's clearest date: in blue; as a share of its infrared


def true_on_their_dates(
    samples: Samples, meanings: Array, names: Sequence[str], planes: Array
) -> Array:
    """Mark the samples to keep, which all have data. `planes` are (samples, names).

    Ground that was drawn on one date lies under cloud or shadow on another, and a drawn cloud is
    gone. Where all of a shape's dates look alike, it holds for all.
    """
    kept, visible = np.ones(len(samples), bool), BLUE if BLUE in names else GREEN
    if not {visible, NIR} <= set(names):
        return kept
    values = planes[:, [names.index(visible), names.index(NIR)]]
    order = np.argsort(samples.shapes, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(samples.shapes[order])) + 1):
        _, date = np.unique(samples.scenes[own], return_inverse=True)
        blue, infrared = (np.bincount(date, each) / np.bincount(date) for each in values[own].T)
        bright = blue > blue.min() + BRIGHTER
        dark = ~bright & (infrared < DARKER * infrared[~bright].max())
        if (meaning := meanings[own[0]]) == Meaning.SHADOW:
            true = dark
        elif meaning & (Meaning.GROUND | Meaning.WATER):
            true = ~bright & ~(dark & bool(meaning & Meaning.GROUND))
        else:
            true = bright
        kept[own] = true[date] | ~true.any()
    return kept
