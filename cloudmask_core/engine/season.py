"""Many scenes of one place: listed, masked and checked against one another. None stops the rest."""

import calendar
import datetime
import logging
import re
import shutil
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from cloudmask_core.declaring import spell
from cloudmask_core.engine import across, resuming
from cloudmask_core.engine.masked import Listed, Masked, Region, checked, mask_scene
from cloudmask_core.engine.masker import settled
from cloudmask_core.engine.tasks import Task, run_tasks
from cloudmask_core.errors import CloudmaskError, NoDataError, without_secrets
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.raster import Raster, keeping_open
from cloudmask_core.io.remote import name_of, shown
from cloudmask_core.io.stream import Progress, no_progress, part_of
from cloudmask_core.models.model import load_model
from cloudmask_core.models.starter import load_starter, starter_for
from cloudmask_core.options import LEVELS, STAGING_PREFIX, AreaOptions, CheckOptions, SceneOptions
from cloudmask_core.quiet import quietly
from cloudmask_core.scene.estimate import Hint
from cloudmask_core.scene.finding import find_product
from cloudmask_core.scene.metadata import COMPOSITE_TAG, OFFSET_TAG
from cloudmask_core.scene.neighbours import hints_for
from cloudmask_core.scene.scene import band_grids, check_bands
from cloudmask_core.timeseries.check import BANDS, MOST_DAYS

log = logging.getLogger(__name__)

MOST_SCENES = 20_000
SMALL = 4e6  # pixels of a scene, up to which several are worked on at once
REACH = datetime.timedelta(MOST_DAYS + 1)
EVIDENCE = 6  # dates beyond either end of a range, which are masked for the check alone


@dataclass(frozen=True)
class SceneUse:
    """`status` is used, outside (the place or the dates that were asked for), empty or failed."""

    scene: str
    date: str | None
    status: str
    error: str | None = None
    offset: str | None = None  # and where that came from


class Season:
    """`uses` says what became of each scene. If they are `small`, several are worked on at once."""

    def __init__(self, scenes: Sequence[str], options: CheckOptions, quiet: bool = False) -> None:
        """If `quiet`, the caller tells of the scenes that fail, and of there being no other."""
        if len(scenes) > MOST_SCENES:
            raise CloudmaskError(f"{len(scenes):,} scenes are past the limit of {MOST_SCENES:,}.")
        self.options, self._quiet, self.small = options, quiet, True
        self.masking = settled(options, AreaOptions).but(extent=None, resolution=None)
        self.uses = {scene: SceneUse(shown(scene), None, "used") for scene in scenes}
        self._listed: dict[str, Listed] = {}
        self._masked: dict[str, Masked] = {}
        hints = hints_for(scenes, options)
        required = load_model(Path(options.model)).recipe.required if options.model else ()
        tasks = {
            scene: partial(_list, scene, hints[scene], required, self.masking) for scene in scenes
        }
        found = self._run(tasks, no_progress, options.but(scheduler=None)).values()
        for each in sorted(
            found, key=lambda each: (str(each.date), each.product.name, each.source)
        ):
            self._listed[each.source] = each
            self.uses[each.source] = SceneUse(
                shown(each.source), each.date and str(each.date), "used"
            )
        inside = [file for each in self.listed for file in each.product.files]
        self.files = [*scenes, *inside, self.masking.model]  # which no output may replace
        if not (quiet or all(each.is_composite for each in self.listed)):
            self._leave_out_composites()
        self.require_some()

    def _leave_out_composites(self) -> None:
        """Those that an earlier run wrote among its scenes would count as further dates."""
        for each in filter(attrgetter("is_composite"), self.listed):
            log.info("%s is left out, as it is a composite.", each.product.name)
            del self._listed[each.source], self.uses[each.source]
            own = {each.source, *each.product.files}
            self.files = [file for file in self.files if file not in own]

    @property
    def listed(self) -> list[Listed]:
        """The scenes that are still in the running, oldest first."""
        return list(self._listed.values())

    @property
    def masked(self) -> list[Masked]:
        """The same, once they are masked."""
        return [self._masked[scene] for scene in self._listed]

    @property
    def failed(self) -> int:
        """The number of scenes that could not be used."""
        return sum(use.status == "failed" for use in self.uses.values())

    def outcomes(self, wanted: Container[str]) -> list[SceneUse]:
        """Return what became of each scene, where those not `wanted` served the check alone."""
        return [
            use if scene in wanted or use.status != "used" else replace(use, status="outside")
            for scene, use in self.uses.items()
        ]

    def drop(self, scene: str, status: str, error: str = "") -> None:
        """Take a scene out of the running."""
        error = without_secrets(error)
        self.uses[scene] = replace(self.uses[scene], status=status, error=error or None)
        self._listed.pop(scene, None)
        if error and not self._quiet:
            log.warning("%s failed: %s", without_secrets(name_of(scene)), error)

    def require(self, test: Callable[[Listed], object], *otherwise: str) -> None:
        """Give up the scenes for which a test raises an error."""
        for each in self.listed:
            try:
                test(each)
            except CloudmaskError as error:
                self.drop(each.source, "failed", str(error))
        self.require_some(*otherwise)

    def require_some(self, otherwise: str = "No scene has any data.") -> None:
        """Stop if no scene is left."""
        if not (self._listed or self._quiet):
            first = next((use.error for use in self.uses.values() if use.error), None)
            some = any(use.status == "outside" for use in self.uses.values())
            raise CloudmaskError(
                f"No scene could be used. The first: {first}" if first and not some else otherwise
            )

    def require_dates(self) -> None:
        """Give up the scenes that have no date."""

        def test(each: Listed) -> None:
            if not each.date:
                raise CloudmaskError(
                    f"{each.product.name} has no date: put it in its name, as in 2020-09-18."
                )

        self.require(test)

    def require_placed(self) -> None:
        """Give up the scenes that cannot be laid over most of the others, for want of a CRS."""
        places = {each.source: bool(each.grid.crs) or each.grid for each in self.listed}
        ((usual, _),) = Counter(places.values()).most_common(1)

        def test(each: Listed) -> None:
            if places[each.source] != usual:
                raise CloudmaskError(
                    f"{each.product.name} cannot be laid over the other scenes, as "
                    f"{'they have' if each.grid.crs else 'it has'} no georeferencing."
                )

        self.require(test)

    def require_one_level(self) -> None:
        """Refuse a mix of top of atmosphere and surface."""
        counts = Counter(each.level for each in self.listed if each.level)
        if len(counts) > 1:
            (usual, many), (rare, few) = counts.most_common()
            name = next(each.product.name for each in self.listed if each.level == rare)
            raise CloudmaskError(
                f"The scenes mix {usual.upper()} ({many}) with {rare.upper()} ({few}, such as "
                f"{name}), whose values differ by the air: give scenes of one level, or insist "
                f"with {spell('level', usual)}."
            )

    def keep_inside(self, region: Region, name: str) -> None:
        """Leave out the scenes that lie elsewhere."""

        def test(each: Listed) -> None:
            if not region.windows(each.grid):
                self.drop(each.source, "outside")

        self.require(test, f"No scene covers {name}: check the coordinates and the CRS.")

    def keep_between(self, start: Any, end: Any) -> Callable[[Listed], bool]:
        """Leave out other dates than these and their nearest. Return the test for these alone."""
        if start is None and end is None:
            return lambda _: True
        first = day_of(start, "start") if start else datetime.date.min
        last = day_of(end, "end", last=True) if end else datetime.date.max
        self.require_dates()
        days = sorted({each.date for each in self.listed if each.date})
        if not (inside := [n for n, day in enumerate(days) if first <= day <= last]):
            raise CloudmaskError(
                f"No scene lies between {spell('start')} and {spell('end')}: "
                f"their dates run from {days[0]} to {days[-1]}."
            )
        beyond = EVIDENCE * self.options.across_dates
        kept = days[max(inside[0] - beyond, 0) : inside[-1] + 1 + beyond]
        for each in self.listed:
            if each.date not in kept:
                self.drop(each.source, "outside")
        return lambda each: bool(each.date and first <= each.date <= last)

    def mask(self, region: Region, bands: Sequence[str], work: Path, progress: Progress) -> None:
        """Mask each scene in a region, with `bands` open too, and check it across dates."""
        self.require(lambda each: check_bands(each.product, bands))
        options, key = self.masking, resuming.fingerprint(self.masking.values_for(AreaOptions))
        parts = (region.windows(each.grid) for each in self.listed)
        self.small = all(sum(w.width * w.height for w in part) < SMALL for part in parts)
        tasks = {
            each.source: partial(_mask, each, region, bands, options, work, key)
            for each in self.listed
        }
        self._masked = self._run(tasks, part_of(progress, 0, 0.95), self.options)
        for scene in (scene for scene, masked in self._masked.items() if masked is None):
            self.drop(scene, "empty")
        self.require_some()
        self._tell()
        if self.options.across_dates and across.enough([each.date for each in self.listed]):
            self._check(part_of(progress, 0.95, 0.05))

    def _tell(self) -> None:
        alike: dict[str, list[str]] = {}
        for each in self.masked:
            tags, source = each.scene.tags, each.listed.source
            offset = f"{tags[OFFSET_TAG]}, from {each.scene.radiometry.source}"
            self.uses[source] = replace(self.uses[source], offset=offset)
            said = f"model {each.model.stem}; level {tags['CLOUDMASK_LEVEL']}; offset {offset}"
            alike.setdefault(said, []).append(each.listed.product.name)
        for said, (first, *more) in alike.items():
            log.info("%s%s: %s.", first, f" and {len(more):,} more" * bool(more), said)

    def _check(self, progress: Progress) -> None:
        """A date is compared with those of its own place and level."""
        dated = [each for each in self.masked if each.listed.date and each.has_overview]
        if blind := sum(not each.has_overview for each in self.masked):
            log.warning(
                "The check across dates leaves out %d scenes, whose model does not read %s.",
                *(blind, ", ".join(BANDS)),
            )
        dates, tasks = [str(each.listed.date) for each in dated], {}
        mixed = {each.listed.level for each in dated} >= set(LEVELS)
        for own in dated:
            day = cast(datetime.date, own.listed.date)
            first, last = (bisect(dates, str(day + way * REACH)) for way in (-1, 1))
            alike = {
                n: other.listed.date
                for n, other in enumerate(dated[first:last], first)
                if (not mixed or other.listed.level == own.listed.level)
                and _overlap(own.whole, other.whole)
            }
            others = [(gap, dated[n]) for n, gap in across.nearby(day, alike).items()]
            tasks[own.listed.source] = partial(checked, own, others, self.masking.buffer)
        self._masked |= self._run(tasks, progress, self.options)
        count = sum(bool(each.flags) for each in self.masked)
        log.info("The check across dates found more haze or shadow in %d of the scenes.", count)

    def _run(
        self, tasks: Mapping[str, Task], progress: Progress, options: CheckOptions
    ) -> dict[str, Any]:
        found = {}
        with closing(run_tasks(tasks, options, progress, self.small)) as results:
            for scene, result in results:
                if isinstance(result, str):
                    self.drop(scene, "failed", result)
                else:
                    found[scene] = result
        return found


def _overlap(first: Grid, second: Grid) -> bool:
    if (same := first == second) or not (first.crs and second.crs):
        return same
    return first.cover(second.bounds, second.crs) is not None


@keeping_open()
def _list(
    scene: str,
    hint: Callable[[], Hint],
    required: Sequence[str],
    options: SceneOptions,
    _: Progress,
) -> Listed:
    product = find_product(scene, options)
    check_bands(product, required or load_starter(starter_for(product.bands)).recipe.required)
    grids = band_grids(product, list(product.bands), options).values()
    grid = min(grids, key=lambda grid: grid.pixel_size)
    level = product.level if options.level == "auto" else options.level
    with Raster(next(iter(product.bands.values())).path) as raster:
        return Listed(scene, product, grid, level, hint, COMPOSITE_TAG in raster.tags())


@keeping_open()
def _mask(*arguments: Any) -> Masked | None:
    try:
        with quietly(below=logging.WARNING):  # what is decided is said once, for all the scenes
            return mask_scene(*arguments)
    except NoDataError:
        return None


def day_of(given: object, option: str, last: bool = False) -> datetime.date:
    """Read a date with its year first. A month or year stands for its first day, or its `last`."""
    pattern = r"(\d{4})(?:[-/. ]?(\d\d?)(?:[-/. ]?(\d\d?)(?:[T ].*)?)?)?"
    try:
        if not (found := re.fullmatch(pattern, str(given).strip())):
            raise ValueError(given)
        year, month = int(found[1]), int(found[2] or (12 if last else 1))
        day = found[3] or (calendar.monthrange(year, month)[1] if last else 1)
        return datetime.date(year, month, int(day))
    except ValueError:
        raise CloudmaskError(
            f"{spell(option)} takes a date with its year first, such as 2020-09-18, not '{given}'."
        ) from None


@contextmanager
def workspace(output: Path) -> Iterator[Path]:
    """Give a hidden folder beside an output. It stays for the next run if this is cut short."""
    work = output.with_name(f"{STAGING_PREFIX}unfinished-{resuming.digest(output.name)[:8]}")
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / "lock").acquire(timeout=0)
    except Timeout as error:
        raise CloudmaskError(f"Another run is making {output}: wait for it.") from error
    except OSError as error:
        raise CloudmaskError(f"Cannot write in {output.parent}: {error.strerror}.") from error
    if kept := len(list(work.glob("*.tif"))):
        log.info("Going on from an earlier run, which left %d finished pieces.", kept)
    try:
        with lock:
            yield work
    except CloudmaskError:
        shutil.rmtree(work, ignore_errors=True)
        raise
    shutil.rmtree(work, ignore_errors=True)
