"""The table of a folder's masks, whichever run made them."""

import csv
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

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

log = logging.getLogger(__name__)

FIRST_COLUMNS = ["scene", "status", "mask"]


@dataclass(frozen=True)
class SceneOutcome:
    """`status` is masked, kept (from an earlier run) or failed; percentages are `predict`'s."""

    scene: str
    status: str
    mask: str | None = None
    percentages: dict[str, float | None] = field(default_factory=dict)
    error: str | None = None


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
    head = [*FIRST_COLUMNS, *(f"{name.replace(' ', '_')}_percent" for name in names), "error"]
    rows = [
        [o.scene, o.status, o.mask and name_of(o.mask), *map(o.percentages.get, names), o.error]
        for o in listed
    ]
    paths = (folder / f"summary{f'_{number}' * (number > 1)}.csv" for number in count(1))
    path = next(filter(_may_be_replaced, paths))
    if path.stem != "summary":
        log.warning("summary.csv is not as Cloudmask left it, so the table is %s.", path.name)
    with Outputs([]) as outputs:
        write_sheet(staged := outputs.add(path), [head, *rows], missing="")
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
            yield path, SceneOutcome(scene, "kept", str(path), percentages)


def _counted(mask: Raster) -> dict[str, float | None]:
    tags = mask.tags(1)
    cover = Cover({c: tags[f"CLASS_{c}"] for c in CLASS_NAMES if f"CLASS_{c}" in tags})
    for strip in tiles(Grid.of(mask).whole, TILE, mask.width):
        cover.add(mask.read([1], strip))
    return cover.percentages | {
        "cloud": cover.percent(Code.LOW_CLOUD, Code.HIGH_CLOUD),
        "nodata": cover.nodata_percent,
    }
