"""The table of a folder's masks, whichever run made them."""

import csv
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from operator import itemgetter
from pathlib import Path
from typing import Any

from cloudmask_core.engine import resuming
from cloudmask_core.engine.cover import Cover
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.gdal import gdal_settings
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.output import TILE, Outputs
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import name_of
from cloudmask_core.masks.codes import CLASS_NAMES, LEGEND_TAG, Code
from cloudmask_core.reports.sheets import write_sheet
from cloudmask_core.sensors.identity import date_in

log = logging.getLogger(__name__)

FIRST_COLUMNS = ["scene", "status", "mask"]


@dataclass(frozen=True)
class SceneOutcome:
    """`status` is masked, kept (from an earlier run) or failed; percentages are `predict`'s.

    `zones` has the clear percentage of each polygon of the study area.
    """

    scene: str
    status: str
    mask: str | None = None
    percentages: dict[str, float | None] = field(default_factory=dict)
    error: str | None = None
    zones: list[float | None] = field(default_factory=list)

    @classmethod
    def of(cls, scene: str, status: str, mask: Path, shares: Mapping[str, Any]) -> SceneOutcome:
        """Read the shares as a record has them."""
        percentages = {name: share for name, share in shares.items() if name != "zones"}
        return cls(scene, status, str(mask), percentages, zones=shares.get("zones", []))


def write_summary(folder: Path, outcomes: Mapping[Path, SceneOutcome]) -> Path:
    """Write a row for each scene of this run, given by its mask, and for every other mask there."""
    with gdal_settings():
        others = dict(_other_masks(folder, outcomes))
    listed = [
        replace(each, mask=str(mask), percentages=others.pop(mask).percentages)
        if mask in others
        else each
        for mask, each in outcomes.items()
    ]
    listed += others.values()
    present = {name for each in listed for name in each.percentages}
    names = [name for name in ("cloud", *CLASS_NAMES.values()) if name in present]
    names += [*sorted(present - {*names, "nodata"}), "nodata"]
    percents = (f"{name.replace(' ', '_')}_percent" for name in names)
    rows = [
        [
            o.scene,
            o.status,
            o.mask and name_of(o.mask),
            *map(o.percentages.get, names),
            o.error,
            _date(o),
            _clear(o),
        ]
        for o in listed
    ]
    return _write(
        folder, "summary", [[*FIRST_COLUMNS, *percents, "error", "date", "clear_percent"], *rows]
    )


def write_zones(folder: Path, outcomes: Mapping[Path, SceneOutcome], names: Sequence[str]) -> Path:
    """Write a row for each polygon of the study area in each scene of this run."""
    dated = sorted(((_date(o) or "", o) for o in outcomes.values() if o.zones), key=itemgetter(0))
    rows = (
        [name, date, o.scene, o.zones[number]]
        for number, name in enumerate(names)
        for date, o in dated
    )
    return _write(folder, "zones", chain([["zone", "date", "scene", "clear_percent"]], rows))


def _date(outcome: SceneOutcome) -> str | None:
    with suppress(CloudmaskError), gdal_settings(), Raster(outcome.mask or "") as mask:
        if date := mask.tags().get("CLOUDMASK_DATE"):
            return str(date)
    return str(date_in(name_of(outcome.scene)) or "") or None


def _clear(outcome: SceneOutcome) -> float | None:
    """Return the percentage of the valid pixels that is neither cloud nor shadow."""
    shares = [outcome.percentages.get(name) for name in ("cloud", CLASS_NAMES[Code.SHADOW])]
    return None if shares == [None, None] else round(100 - sum(filter(None, shares)), 3) + 0


def _write(folder: Path, stem: str, rows: Iterable[Sequence[object]]) -> Path:
    paths = (folder / f"{stem}{f'_{number}' * (number > 1)}.csv" for number in count(1))
    path = next(filter(_may_be_replaced, paths))
    if path.stem != stem:
        log.warning("%s.csv is not as Cloudmask left it, so the table is %s.", stem, path.name)
    with Outputs([]) as outputs:
        write_sheet(staged := outputs.add(path), rows, missing="")
        resuming.remember_table(staged, path)
    return path


def _may_be_replaced(path: Path) -> bool:
    """A table is ours if it is as we left it, or, from before we kept count, has our columns."""
    if not path.is_file():
        return not path.exists(follow_symlinks=False)
    if (known := resuming.table_is_untouched(path)) is not None:
        return known
    with suppress(ValueError, csv.Error), path.open(encoding="utf-8-sig", newline="") as file:
        head = next(csv.reader(file), [])
        ends = head[:3], head[-2:]
        ours = ends == (FIRST_COLUMNS, ["nodata_percent", "error"])
        return ours and all(name.endswith("_percent") for name in head[3:-1])
    return False


def _other_masks(
    folder: Path, outcomes: Mapping[Path, SceneOutcome]
) -> Iterator[tuple[Path, SceneOutcome]]:
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in (".tif", ".tiff") or (
            path in outcomes and outcomes[path].mask
        ):
            continue
        scene, percentages = resuming.noted(path)
        if not (scene and percentages):
            with suppress(CloudmaskError), Raster(path) as raster:
                if (tags := raster.tags()).get(LEGEND_TAG) == "cloudmask":
                    scene, percentages = (
                        tags.get("CLOUDMASK_SCENE"),
                        percentages or _counted(raster),
                    )
        if scene and percentages:
            yield path, SceneOutcome.of(scene, "kept", path, percentages)


def _counted(mask: Raster) -> dict[str, float | None]:
    tags = mask.tags(1)
    cover = Cover({c: tags[f"CLASS_{c}"] for c in CLASS_NAMES if f"CLASS_{c}" in tags})
    for strip in tiles(Grid.of(mask).whole, TILE, mask.width):
        cover.add(mask.read([1], strip))
    return cover.percentages | {
        "cloud": cover.percent(Code.LOW_CLOUD, Code.HIGH_CLOUD),
        "nodata": cover.nodata_percent,
    }
