"""`composite`: many scenes to one picture without cloud, or to one for each month."""

import json
import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean

from rasterio.windows import Window

from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine import resuming
from cloudmask_core.engine.canvas import spanning
from cloudmask_core.engine.composite_blocks import COLOURS, Blend, Block, blend_block
from cloudmask_core.engine.days import Day, days_of, require_values
from cloudmask_core.engine.masked import Box, Listed
from cloudmask_core.engine.season import SceneUse, Season, workspace
from cloudmask_core.engine.tasks import run_tasks
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.cog import write_cog
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import RASTERS, Outputs, on_disk
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.stream import Progress, part_of
from cloudmask_core.models.recipes import chosen_bands
from cloudmask_core.options import Composite
from cloudmask_core.scene.listing import every_scene
from cloudmask_core.scene.metadata import COMPOSITE_TAG
from cloudmask_core.sensors.missions import SURFACE_BANDS
from cloudmask_core.timeseries.methods import METHODS

log = logging.getLogger(__name__)

MASK_PARTS = 3  # a side of a coarse output's pixel, which is as fine as its masks need be


@dataclass(frozen=True)
class Period:
    """One file. `never_clear_percent` is of the pixels that a scene covers; nodata is of all."""

    output: str
    dates: int
    never_clear_percent: float
    nodata_percent: float


@dataclass(frozen=True)
class CompositeResult:
    """With a file for each month, `output` is the first, and the percentages are their means."""

    output: str
    bands: list[str]
    never_clear_percent: float
    nodata_percent: float
    composites: list[Period]
    failed: int
    scenes: list[SceneUse]


@job(Composite)
def composite(options: Composite) -> CompositeResult:
    """Write a Cloud Optimized GeoTIFF of the clear pixels, or NAME_YYYY-MM.tif for each month."""
    output, monthly = on_disk(options.output), options.every == "month"
    season = Season(every_scene(options.scenes), options)
    if monthly or METHODS[options.method].dated:
        season.require_dates()
    season.require_placed()
    place = options.crs, options.resolution, options.extent
    if options.extent is not None:
        season.keep_inside(
            Box(spanning([each.grid for each in season.listed], *place)), "the extent"
        )
    wanted = season.keep_between(options.start, options.end)
    season.require_one_level()
    chosen = list(filter(wanted, season.listed))
    grid = spanning([each.grid for each in chosen], *place)
    grid.check_size("The composite")
    blend = Blend(_bands(chosen, options), options.method)
    if grid.pixel_size > MASK_PARTS * max(each.grid.pixel_size for each in chosen):
        season.masking = season.masking.but(resolution=grid.pixel_size / MASK_PARTS)

    def path_of(each: Listed) -> Path:
        return output.with_stem(f"{output.stem}_{each.date:%Y-%m}") if monthly else output

    periods = {path: {s.source for s in same} for path, same in groupby(chosen, path_of)}
    for path in periods:
        Outputs(season.files).check(path, RASTERS)
        if monthly and path.exists() and not _is_composite(path):
            raise CloudmaskError(f"{path} is not a composite of Cloudmask's: choose another name.")
    with workspace(output) as work:
        season.mask(Box(grid), blend.read, work, part_of(options.progress, 0, 0.4))
        require_values(season, blend.read)
        made = []
        for number, (path, sources) in enumerate(periods.items()):
            progress = part_of(
                options.progress, 0.4 + 0.6 * number / len(periods), 0.6 / len(periods)
            )
            made.append(_period(path, season, sources, grid, blend, work, progress))
    never = round(fmean(each.never_clear_percent for each in made), 3)
    nodata = round(fmean(each.nodata_percent for each in made), 3)
    uses = season.outcomes({each.source for each in chosen})
    names = [band.name for band in blend.written]
    return CompositeResult(made[0].output, names, never, nodata, made, season.failed, uses)


def _is_composite(path: str | Path) -> bool:
    with suppress(CloudmaskError), Raster(path) as raster:
        return COMPOSITE_TAG in raster.tags()
    return False


def _bands(scenes: Sequence[Listed], options: Composite) -> tuple[str, ...]:
    """Red, green and blue come first, which is what any viewer shows."""
    if options.use_bands:
        bands = chosen_bands(options.use_bands)
    else:
        some = [band for band in SURFACE_BANDS if any(band in s.product.bands for s in scenes)]
        bands = tuple(band for band in some if all(s.serves(band) for s in scenes))
        if left_out := [band for band in some if band not in bands]:
            log.warning(
                "Not every scene has %s, so the composite has not; %s insists.",
                *(", ".join(left_out), spell("use_bands")),
            )
        if not bands:
            raise CloudmaskError(f"The scenes share no band: name some with {spell('use_bands')}.")
    return tuple(dict.fromkeys((*COLOURS, *bands))) if COLOURS.keys() <= set(bands) else bands


def _period(
    path: Path,
    season: Season,
    sources: set[str],
    grid: Grid,
    blend: Blend,
    work: Path,
    progress: Progress,
) -> Period:
    """Write one file, unless an earlier run did. A scene that cannot be read starts it again."""
    while True:
        days = days_of(each for each in season.masked if each.listed.source in sources)
        key = resuming.digest([[scene.key for day in days for scene in day], grid, blend, path])
        if (record := work / f"{key[:32]}.json").exists() and _is_composite(path):
            with suppress(ValueError):
                return Period(**json.loads(record.read_bytes()))
        if (
            blocks := _blocks(season, days, grid, blend, work, part_of(progress, 0, 0.9))
        ) is not None:
            break
    levels = {scene.scene.level for day in days for scene in day} - {None}
    tags = {COMPOSITE_TAG: blend.method, "CLOUDMASK_OFFSET": "0"}
    tags |= {"CLOUDMASK_LEVEL": str(levels.pop()).upper()} if levels else {}
    tags["CLOUDMASK_DATES"] = " ".join(str(d[0].listed.date) for d in days if d[0].listed.date)
    with Outputs([]) as outputs:
        pieces = [(window, block.file) for window, block in blocks]
        resampling = "nearest" if METHODS[blend.method].merit else "average"  # dates have no mean
        write_cog(outputs.add_raster(path), grid, blend.written, pieces, tags, resampling)
    seen, filled = sum(b.seen for _, b in blocks), sum(b.filled for _, b in blocks)
    shares = 1 - filled / max(seen, 1), 1 - filled / (grid.width * grid.height)
    period = Period(str(path), len(days), *(round(100 * share, 3) for share in shares))
    record.write_text(json.dumps(asdict(period)))
    for _, block in blocks:
        block.file.unlink()
    if not filled:
        log.warning("%s has no clear pixel.", path.name)
    return period


def _blocks(
    season: Season, days: Sequence[Day], grid: Grid, blend: Blend, work: Path, progress: Progress
) -> list[tuple[Window, Block]] | None:
    """Return the blocks that any scene touches; None if a scene had to be given up."""
    tasks, blocks = {}, []
    for window in blend.blocks(grid, len(days)):
        part = grid.crop(window)
        here = ([s for s in day if s.grid.cover(part.bounds, part.crs)] for day in days)
        if some := list(filter(None, here)):
            tasks[window] = partial(blend_block, some, part, blend, work)
    with closing(run_tasks(tasks, season.options, progress)) as results:
        for window, result in results:
            if isinstance(result, str):
                raise CloudmaskError(f"A block of the composite failed: {result}")
            if not isinstance(result, Block):
                season.drop(result.args[0], "failed", result.args[1])
                season.require_some()
                return None
            blocks.append((window, result))
    return blocks
