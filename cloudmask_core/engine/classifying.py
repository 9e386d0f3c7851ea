"""The stream from a source's planes to rows of a mask on the output grid."""

import logging
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.engine.sources import Source, cut
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.stream import THREADS, Strips
from cloudmask_core.io.taps import Taps, smooth_taps
from cloudmask_core.masks import decision
from cloudmask_core.masks.codes import Code
from cloudmask_core.models.model import NETWORK, Model
from cloudmask_core.options import MaskingOptions

MOST_AHEAD = 6  # blocks that keep the threads busy while rows are written; each pins its inputs
CROWDED = 40  # planes more, which makes the blocks smaller where many are held at once
SHADOW_REACH = 6.5  # times a model's pixel size, past which it finds little of the shadow

log = logging.getLogger(__name__)


def is_preview(model: Model, source: Source) -> bool:
    """Whether a scene is so coarse that a small cloud and its shadow share a pixel."""
    return source.grid.pixel_size > SHADOW_REACH * model.recipe.pixel_size


def visible_classes(model: Model, source: Source) -> dict[int, str]:
    """Return the model's classes, less shadow where the scene is too coarse for it to be found."""
    classes, size = dict(model.classes), source.grid.pixel_size
    if is_preview(model, source) and classes.keys() > {Code.SHADOW, Code.GROUND}:
        log.warning("Pixels of %.0f m are too coarse to find shadow, so the mask has none.", size)
        del classes[Code.SHADOW]
    return classes


class Classifying(ExitStack):
    """Classifies on the working grid, and resamples the probabilities to a window of `grid`.

    Ask for rows from top to bottom.
    """

    def __init__(
        self,
        source: Source,
        model: Model,
        classes: Mapping[int, str],
        grid: Grid,
        window: Window,
        options: MaskingOptions,
    ) -> None:
        super().__init__()
        self._source, self._model, self._grid, self._window = source, model, grid, window
        self._codes, self._options = list(classes), options
        self._to = to = grid.pixels_in(source.work)
        self._logs = model.classifier == NETWORK and to.a < 1
        rows, (left, right) = window.toranges()
        across = smooth_taps(left, right, to.a, to.c, source.work.width)
        needed = Window.from_slices(self._row_taps(*rows).span, across.span)
        blocks = cut(needed, len(model.plane_names) + CROWDED * (THREADS.get() > 2))
        first = blocks[0]
        self._columns = across.counted_from(first.col_off)
        self._in_a_row = sum(block.row_off == first.row_off for block in blocks)
        ahead = min(self._in_a_row, MOST_AHEAD)
        results = source.map(self._classify, model.plane_names, blocks, ahead)
        self._results = self._counted(self.enter_context(closing(results)), len(blocks))
        self.callback(self._results.close)
        self._strips = Strips(self._join, first.row_off, needed.toranges()[0][1], first.height)
        self.callback(self._strips.close)

    def mask(self, top: int, bottom: int) -> Array:
        """Return the codes of some rows."""
        strip, rows = self._rows(top, bottom)
        probabilities, codes = strip[:-1], strip[-1].astype(np.uint8)
        if self._to.is_identity:
            return codes[:, self._columns.span[0] :]
        mask = decision.decide_on_grid(
            probabilities,
            codes,
            rows,
            self._columns,
            self._codes,
            self._options.sensitivity,
            self._logs,
        )
        self._blank(mask, top, Code.NODATA)
        return mask

    def probabilities(self, top: int, bottom: int) -> Planes:
        """Return each class's probability in some rows."""
        strip, rows = self._rows(top, bottom)
        planes = decision.regrid_probabilities(
            strip[:-1], rows, self._columns, self._codes, self._logs
        )
        self._blank(planes, top, np.nan)
        return planes

    def _classify(self, _: Window, planes: Planes, valid: Array) -> Array:
        """Return a block's probabilities, with its codes as one more plane."""
        strip = np.zeros((len(self._codes) + 1, *valid.shape), np.uint16)
        if valid.any():
            probabilities, known = self._model.probabilities(planes), list(self._model.classes)
            if len(known) > len(self._codes):
                probabilities[known.index(Code.GROUND)] += probabilities[known.index(Code.SHADOW)]
                probabilities = np.delete(probabilities, known.index(Code.SHADOW), axis=0)
            strip[:-1] = decision.quantise(probabilities, valid)
            strip[-1] = decision.decide(strip[:-1], self._codes, self._options.sensitivity)
        return strip

    def _counted(self, results: Iterator[Array], total: int) -> Generator[Array]:
        for done, result in enumerate(results, 1):
            self._options.progress(done / total)
            yield result

    def _join(self, top: int, bottom: int) -> Array:
        return np.concatenate(list(islice(self._results, self._in_a_row)), axis=2)

    def _row_taps(self, top: int, bottom: int) -> Taps:
        return smooth_taps(top, bottom, self._to.e, self._to.f, self._source.work.height)

    def _rows(self, top: int, bottom: int) -> tuple[Array, Taps]:
        taps = self._row_taps(top, bottom)
        return self._strips.rows(*taps.span), taps.counted_from(taps.span[0])

    def _blank(self, rows: Array, top: int, nodata: float) -> None:
        """Restore the scene's own nodata, which interpolation has blurred."""
        if self._to.a < 1 or self._source.enlarged:
            window = Window(self._window.col_off, top, self._window.width, rows.shape[-2])
            if (holes := self._source.holes.on(self._grid.crop(window))) is not None:
                np.copyto(rows, nodata, where=holes, casting="unsafe")
