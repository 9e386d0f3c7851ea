"""Going on without knowing the offset, where both answers give nearly the same mask."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.engine.sources import Source, cut
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.masks import decision
from cloudmask_core.masks.codes import Code
from cloudmask_core.models.model import Model
from cloudmask_core.quiet import quietly
from cloudmask_core.scene.estimate import HINT, Hint

MOST_DIFFERENT, MOST_BLOCKS = 0.03, 12  # the share of the pixels; and where they are counted
SOURCE = "an estimate, as the other offset gives nearly the same mask"
CERTAINTY = 1e6  # in log-odds

type Opened = tuple[Path, Model, Source]


def whichever_offset(opener: Callable[[], Opened]) -> Opened:
    """Open a scene. If its offset is in doubt but makes no difference, take the likelier."""

    def with_odds(odds: float) -> Opened:
        with HINT.set(partial(Hint, odds, SOURCE)):
            return opener()

    try:
        return opener()
    except OffsetUnknownError as unknown:
        if unknown.odds is None:
            raise
        try:
            with quietly():
                first, second = (_codes(*with_odds(odds)[1:]) for odds in (CERTAINTY, -CERTAINTY))
        except CloudmaskError:
            raise unknown from None
        if np.count_nonzero(first != second) > MOST_DIFFERENT * np.count_nonzero(first):
            raise
        return with_odds(CERTAINTY if unknown.odds > 0 else -CERTAINTY)


def _codes(model: Model, source: Source) -> Array:
    """Return the codes of blocks all over a scene, with both clouds as one."""

    def work(_: Window, planes: Planes, valid: Array) -> Array:
        probabilities = decision.quantise(np.nan_to_num(model.probabilities(planes)), valid)
        return decision.decide(probabilities, list(model.classes), 50).ravel()

    blocks = cut(source.work.whole, len(model.plane_names))
    some = blocks[:: len(blocks) // MOST_BLOCKS | 1]
    with closing(source.map(work, model.plane_names, some)) as results:
        codes = np.concatenate(list(results))
    return np.where(codes == Code.HIGH_CLOUD, Code.LOW_CLOUD, codes)
