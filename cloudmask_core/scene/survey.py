"""A look at a scene's pixels before any is masked: the evidence for its scale and offset."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.io.grid import tiles
from cloudmask_core.scene.values import BandSet, as_floats, eroded
from cloudmask_core.sensors.missions import DEFAULT_BANDS
from cloudmask_core.sensors.product import BandFile

PATCH, CORNER = 256, 64
WHOLE_SIDE = 1500  # a larger scene is seen in patches first, and thinned to this if need be
IMPOSSIBLE = (-4500, 1e6)  # in any scale
ENOUGH = 60_000  # pixels of a band, from which to tell its shares
LEAST_FOR_CONSTANT = 256  # pixels
FILL_RUN = 32  # pixels along an edge


@dataclass
class Survey:
    """Stored values as float32. Fill, and the pixels beside it, are left out.

    `values` has each band that says anything, less its zeros. `constant` gives the value of each
    band that has only one or two, or NaN for one with none. `typical` is the median size of
    the values that are not zero. `picture` is the blue, green, red and infrared of a scene
    that was seen whole.
    """

    whole: bool
    floats: bool = True
    values: dict[str, Array] = field(default_factory=dict)
    constant: dict[str, float] = field(default_factory=dict)
    typical: dict[str, float] = field(default_factory=dict)
    fill: float | None = None
    gaps: set[str] = field(default_factory=set)  # in patches, bands that may have one
    picture: dict[str, Array] = field(default_factory=dict)


def surveys(groups: Sequence[Mapping[str, BandFile]]) -> Iterator[Survey]:
    """Yield ever wider looks at groups of bands that each share a grid."""
    with ExitStack() as stack:
        sets = [stack.enter_context(BandSet(list(group.values()))) for group in groups]
        large = max(max(bands.first.shape) for bands in sets) > WHOLE_SIDE
        for whole in (False, True)[not large :]:
            survey = Survey(whole)
            for group, bands in zip(groups, sets, strict=True):
                _add(survey, list(group), bands)
            yield survey


def _add(survey: Survey, names: list[str], bands: BandSet) -> None:
    main = [i for i, name in enumerate(names) if name in DEFAULT_BANDS] or list(range(len(names)))
    kept: list[list[Array]] = [[] for _ in names]
    for stored, hidden, edges in _thinned(bands) if survey.whole else _patches(bands):
        light = _known(stored[main], bands.tags[main], hidden[main] if hidden.size else hidden)
        alike = (light == light[0]).all(axis=0) & (len(main) >= 3 or light[0] == 0)
        for edge in edges:
            survey.fill = survey.fill or _fill_along(light[0][edge][alike[edge]])
        valid = ~(np.isnan(light).all(axis=0) | alike)
        if not valid.all() and (inner := eroded(eroded(valid))).any():
            valid = inner  # earlier resampling may have mixed fill into its neighbours
        if survey.whole and not survey.picture and names[main[0]] in DEFAULT_BANDS:
            light[:, alike] = np.nan
            survey.picture = dict(zip((names[i] for i in main), light, strict=True))
        for position, plane in zip(main, light, strict=True):
            if _has_gap(plane, valid, survey.whole):
                survey.gaps.add(names[position])
        step = max(math.isqrt(alike.size // ENOUGH), 1)
        some = np.s_[..., ::step, ::step]
        values = _known(stored[some], bands.tags, hidden[some])
        for name, plane, pieces in zip(names, values, kept, strict=True):
            usable = plane == plane
            pieces.append(plane[usable & valid[some]])
            sizes = np.abs(thin(pieces[-1] if pieces[-1].size else plane[usable], 2000))
            if name not in survey.typical and sizes.any():
                survey.typical[name] = float(np.median(sizes[sizes > 0]))
    survey.floats &= bands.dtype.kind == "f"
    for name, pieces in zip(names, kept, strict=True):
        values = np.concatenate(pieces)
        low, high = (values.min(), values.max()) if values.size else (np.nan, np.nan)
        if ((values > low) & (values < high)).any():
            survey.values[name] = values[values != 0]
        elif values.size >= LEAST_FOR_CONSTANT or name not in survey.typical:
            survey.constant[name] = float(high)


def thin(values: Array, most: int = 20_000) -> Array:
    """Return an even sample, which is enough for a median."""
    return values[:: 1 + values.size // most | 1]


def _known(stored: Array, tags: Array, hidden: Array) -> Array:
    """Return the values as float32, with NaN for what is marked as nodata or cannot be data."""
    values = as_floats(stored)
    missing = values == tags[:, None, None]
    if stored.dtype != np.uint16:
        missing |= (values < IMPOSSIBLE[0]) | (values > IMPOSSIBLE[1])
    np.copyto(values, np.nan, where=missing | hidden if hidden.size else missing)
    return values


def _has_gap(plane: Array, valid: Array, whole: bool) -> bool:
    """Whether a band's zeros are a missing piece: one plain shape, cut out of ordinary values.

    Zeros that are dark pixels are ragged, or lie among the band's darkest values.
    """
    zeros = (plane == 0) & valid
    if np.count_nonzero(zeros) < LEAST_FOR_CONSTANT or not (inner := eroded(zeros)).any():
        return False
    beside, rest = plane[~eroded(~zeros) & ~zeros & valid], thin(plane[valid & (plane > 0)])
    if not (whole and beside.size and rest.size):
        return not whole
    outline = 2.2 * (zeros.any(axis=0).sum() + zeros.any(axis=1).sum())
    ordinary = np.nanmedian(beside) > np.percentile(rest, 20)
    return bool(ordinary and np.count_nonzero(zeros & ~inner) < outline)


def _fill_along(edge: Array) -> float | None:
    found, counts = np.unique(edge[edge != 0], return_counts=True)
    return float(found[counts.argmax()]) if (counts >= FILL_RUN).any() else None


type Piece = tuple[Array, Array, list[tuple[int | slice, int | slice]]]  # with its outer edges


def _patches(bands: BandSet) -> Iterator[Piece]:
    height, width = bands.first.shape
    for x, y in (1, 1), (5, 2), (3, 3), (2, 5):
        left, top = width * x // 6, height * y // 6
        yield *bands.read(Window(left, top, min(PATCH, width - left), min(PATCH, height - top))), []
    if not bands.first.driver.startswith("JP2"):  # whose fill is 0, and whose tiles are slow
        rows, columns = min(CORNER, height), min(CORNER, width)
        for y, x in np.ndindex(2, 2):
            corner = Window(x * (width - columns), y * (height - rows), columns, rows)
            yield *bands.read(corner), [np.s_[-y, :], np.s_[:, -x]]


def _thinned(bands: BandSet) -> Iterator[Piece]:
    """Keep every nth pixel. GDAL's own thinning would read pyramids, which may be stale."""
    step = -(-max(bands.first.shape) // WHOLE_SIDE)
    level = min(bands.wavelet_levels, step.bit_length() - 1) if step > 1 else 0
    with BandSet(bands.files, level) if level else ExitStack() as coarser:
        source: BandSet = coarser if level else bands  # type: ignore[assignment]
        (height, width), block = source.first.shape, source.first.block_shapes[0][0]
        step, parts = -(-max(height, width) // WHOLE_SIDE), []
        rows = height if step == 1 else min(block, 1024)
        for strip in tiles(Window(0, 0, width, height), rows, width):
            if (skip := -strip.row_off % step) < strip.height:
                parts.append([part[:, skip::step, ::step].copy() for part in source.read(strip)])
    values, hidden = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    if level:  # a wavelet undershoots beside cloud, which would pass for dark pixels
        padded = np.pad(values, ((0, 0), (1, 1), (1, 1)), mode="edge")
        around = sliding_window_view(padded, values.shape[1:], axis=(1, 2))
        values = np.where(values == 0, values, around.max(axis=(1, 2)))
    yield values, hidden, [np.s_[0, :], np.s_[-1, :], np.s_[:, 0], np.s_[:, -1]]
