"""`compare`: masks against a reference, on one scene or many."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine.closeups import closeups, scene_behind
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.lists import listed, one_each
from cloudmask_core.io.output import PAGES, Classes, Outputs, create_class_raster, is_ours
from cloudmask_core.io.remote import shown
from cloudmask_core.io.stream import part_of
from cloudmask_core.labels.opening import open_labels, open_mask
from cloudmask_core.labels.overlay import Overlay
from cloudmask_core.masks.comparison import Figures, MaskerScores, headline, ranked, score_masker
from cloudmask_core.masks.groupings import GROUPINGS, expressible
from cloudmask_core.masks.legends import Legend
from cloudmask_core.masks.tally import NO_VERDICT
from cloudmask_core.options import Compare
from cloudmask_core.reports.comparison import Comparison, verdict_classes
from cloudmask_core.sensors.safe import INSIDE_A_PRODUCT

log = logging.getLogger(__name__)

MAX_MASKS = 50  # for one reference


@dataclass(frozen=True)
class CompareResult:
    """`maskers` are in the order given; `ranking` has each one's pooled figures, best first.

    `classes` names and colours the values of the disagreement rasters, one for each scene.
    `scored` pixels or points are valid in all; they are `scored_percent` of the references'.
    """

    output: str
    table: str | None
    disagreement: list[str]
    classes: Classes
    grouping: str
    scenes: list[str]
    maskers: list[MaskerScores]
    ranking: dict[str, Figures]
    scored: int
    scored_percent: float


@job(Compare)
def compare(options: Compare) -> CompareResult:
    """Score masks against a raster, polygons or points, and write an HTML report.

    For many scenes, give a list of references and, for each, a list of its masks in the same order.
    `buffer` grows the flagged pixels of every mask and of the reference, unless that is points.
    """
    references = listed(options.reference)
    rows = _by_scene(options.masks, len(references))
    own = one_each(options.reference_legend, references, "reference_legend", "references")
    legends = _masker_legends(options.legend, rows)
    imagery, places = one_each(options.scenes, references, "scenes", "references"), []
    with Outputs(imagery) as outputs:
        # Everything is opened twice, so that a fault in the last scene is found before the work.
        reference_legends, mask_legends = [], []
        for source, text, row in zip(references, own, rows, strict=True):
            with open_labels(source, text, options.field, options) as opened:
                reference_legends.append(opened.legend)
                outputs.protect([source, *opened.files])
            for mask, mask_legend in zip(row, legends, strict=True):
                with open_mask(mask, mask_legend, options) as reader:
                    mask_legends.append(reader.legend)
                    outputs.protect([mask, *reader.files])
        group = (
            expressible(reference_legends)
            if options.grouping == "auto"
            else GROUPINGS[options.grouping]
        )
        by_masker = [_merged(mask_legends[i :: len(legends)]) for i in range(len(legends))]
        titles = _titles(options.names, rows, by_masker)
        notes = [n for each in reference_legends for n in group.caveats(each, "The reference")]
        notes += [n for pair in zip(by_masker, titles, strict=True) for n in group.caveats(*pair)]
        log.info("Comparing %s against %s.", group.flagged, group.rest)
        for note in (notes := list(dict.fromkeys(notes))):
            log.warning("%s", note)

        report = outputs.add(options.output, PAGES)
        sheet = outputs.add(options.table, (".csv",)) if options.table else None
        maps = [outputs.add_raster(path) for path in _numbered(options.disagreement, len(rows))]
        classes, counted = verdict_classes(group, len(titles)), []
        for number, (source, text, row) in enumerate(zip(references, own, rows, strict=True)):
            with ExitStack() as files:
                files.enter_context(labels := open_labels(source, text, options.field, options))
                pairs = zip(row, legends, strict=True)
                readers = [files.enter_context(open_mask(*pair, options)) for pair in pairs]
                overlay = Overlay(labels, readers, group, options.buffer)
                file = maps and files.enter_context(
                    create_class_raster(maps[number], overlay.grid, classes, NO_VERDICT, {})
                )
                step = part_of(options.progress, number / len(rows), 1 / len(rows))
                counted.append(overlay.count(file, step))
                scene = scene_behind([*row, source], imagery[number], options.pixel_size)
                places.append(closeups(overlay, counted[-1].pictures, scene) if scene else [])

        tallies = np.stack([scene.tallies for scene in counted], axis=1)
        maskers = [
            score_masker(*masker, reference_legends, group)
            for masker in zip(titles, tallies, by_masker, strict=True)
        ]
        scenes = _distinct(references)
        pictures = [scene.pictures for scene in counted]
        scored = maskers[0].pool.total
        share = scored / sum(scene.labelled for scene in counted)
        comparison = Comparison(
            scenes,
            reference_legends,
            maskers,
            group,
            options.buffer,
            notes,
            pictures,
            places,
            share,
        )
        comparison.write_page(report)
        if sheet:
            comparison.write_table(sheet)
    return CompareResult(
        outputs.final(report),
        outputs.final_if(sheet),
        list(map(outputs.final, maps)),
        classes,
        group.name,
        scenes,
        maskers,
        {masker.name: headline(masker.pool) for masker in ranked(maskers)},
        scored,
        round(100 * share, 3),
    )


def _by_scene(masks: object, scenes: int) -> list[list[PathName]]:
    rows = [listed(row) for row in listed(masks)]
    if scenes == 1:
        rows = [[mask for row in rows for mask in row]]
    if len(rows) != scenes or len({len(row) for row in rows}) != 1 or not rows[0]:
        raise CloudmaskError(
            "Each reference needs the same number of masks: "
            f"follow each {spell('reference')} with its own, in the same order."
        )
    if len(rows[0]) > MAX_MASKS:
        raise CloudmaskError(f"At most {MAX_MASKS} masks can be compared with one reference.")
    return rows


def _masker_legends(given: object, rows: Sequence[Sequence[PathName]]) -> list[str | None]:
    """A legend may also follow every mask of every scene, if each scene repeats them."""
    legends, maskers = listed(given), len(rows[0])
    if legends == legends[:maskers] * len(rows):
        legends = legends[:maskers]
    return one_each(legends, rows[0], "legend", "masks of a scene")


def _merged(legends: Sequence[Legend]) -> Legend:
    """Return a legend that can say whatever one masker's files can."""
    if len({legend.name for legend in legends}) > 1:
        raise CloudmaskError("Give each scene's masks in the same order: their legends differ.")
    meanings = {meaning for legend in legends for meaning in legend.meanings}
    return Legend(legends[0].name, dict(enumerate(meanings)))


def _titles(
    given: object, rows: Sequence[Sequence[PathName]], legends: Sequence[Legend]
) -> list[str]:
    usual = _distinct(rows[0]) if len(rows) == 1 else [legend.name for legend in legends]
    names = usual if given is None else listed(given)
    if len(names) != len(usual):
        raise CloudmaskError(
            f"Give {spell('names')} once for each of the {len(usual)} masks of a scene."
        )
    return _unique([name or default for name, default in zip(names, usual, strict=True)])


def _distinct(sources: Sequence[PathName]) -> list[str]:
    """Name files by their names, or by their folders too where those are the same."""
    paths = [Path(os.path.abspath(shown(str(source)))) for source in sources]
    paths = [path.parent if INSIDE_A_PRODUCT.fullmatch(path.name) else path for path in paths]
    names = [path.name for path in paths]
    return _unique(
        names if len(set(names)) == len(names) else ["/".join(p.parts[-2:]) for p in paths]
    )


def _unique(names: Sequence[str]) -> list[str]:
    return [f"{n} ({i})" if names.count(n) > 1 else n for i, n in enumerate(names, 1)]


def _numbered(path: PathName | None, count: int) -> list[PathName]:
    if not path:
        return []
    first = Path(path)
    others = [first.with_stem(f"{first.stem}_{n}") for n in range(2, count + 1)]
    if taken := [other for other in others if other.exists() and not is_ours(other)]:
        raise CloudmaskError(
            f"A later scene's disagreement map would replace {taken[0]}, which Cloudmask did not "
            "write: choose another name."
        )
    return [path, *others]
