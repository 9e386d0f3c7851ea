"""Going through many photos on several threads, with only a few in memory."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.stream import Progress, Workers
from cloudmask_core.sky.photos import Photo, read_photo

log = logging.getLogger(__name__)

MOST_WARNINGS = 20


def each_photo[T](
    circles: Mapping[Path, float],
    work: Callable[[Photo], T],
    skipped: dict[str, str],
    progress: Progress,
) -> Iterator[tuple[Path, T]]:
    """Yield `work` of each photo, read with its circle. An unreadable one goes to `skipped`."""

    def run(path: Path) -> T | CloudmaskError:
        try:
            photo = read_photo(path, circles[path])
        except CloudmaskError as error:
            return error
        return work(photo)

    with warnings.catch_warnings(), Workers() as workers:
        warnings.filterwarnings("ignore", module="PIL|rasterio")  # of odd EXIF, and of no CRS
        results = workers.in_order((partial(run, path) for path in circles), workers.threads)
        for done, (path, result) in enumerate(zip(circles, results, strict=True), 1):
            if isinstance(result, CloudmaskError):
                skip(skipped, path, str(result))
            else:
                yield path, result
            progress(done / len(circles))


def skip(skipped: dict[str, str], path: Path, cause: str) -> None:
    """Record why a photo is left out, and say so for the first few."""
    skipped[str(path)] = cause.rstrip(".")
    if len(skipped) <= MOST_WARNINGS:
        log.warning("Skipped %s: %s.", path, skipped[str(path)])


def none_readable(source: Path, skipped: Mapping[str, str]) -> CloudmaskError:
    """Return the error for a list with no photo left."""
    path, cause = next(reversed(list(skipped.items())))
    return CloudmaskError(f"No photo of {source.name} can be used. For example, {path}: {cause}.")
