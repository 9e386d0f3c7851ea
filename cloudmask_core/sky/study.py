"""The labelled photos of one or two cameras, read and described."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName, existing
from cloudmask_core.io.stream import THREADS, Progress, part_of
from cloudmask_core.io.tables import class_key
from cloudmask_core.sky import hub
from cloudmask_core.sky.descriptor import Descriptor, slow_module
from cloudmask_core.sky.examples import Examples, runs
from cloudmask_core.sky.method import SkyMethod
from cloudmask_core.sky.photo_lists import read_photo_list
from cloudmask_core.sky.photos import Photo, read_photo
from cloudmask_core.sky.reading import each_photo, none_readable, skip
from cloudmask_core.sky.uncertainty import frame_kind

log = logging.getLogger(__name__)

MAX_PHOTOS, MAX_CLASSES = 100_000, 200


class SkyStudy:
    """Lists the photos; `read` then does the first real work. The target is the new camera."""

    def __init__(self, source: PathName, target: PathName | None, options: SkyMethod) -> None:
        self.options, self.descriptor = options, options.recipe
        self.descriptor.check_installed()
        views = [source] if target is None else [source, target]
        self.lists = [read_photo_list(view, options.path_field, options.field) for view in views]
        self.files: list[PathName] = [f for own in self.lists for f in (own.source, *own.classes)]
        self.files += [existing(options.weights)] if options.weights else []
        self.skipped: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.frames: list[str | None] = []  # night, blank or neither, in no order
        self._entries: dict[Path, tuple[str, bool]] = {}  # each photo's class, and if it is new
        self._times: dict[Path, str] = {}
        spellings: dict[str, str] = {}
        for new, photos in enumerate(self.lists):
            if not any(photos.classes.values()):
                raise CloudmaskError(
                    f"The photos of {photos.source.name} have no classes: put each class in a "
                    "folder of its own, or give a table with the columns file and class."
                )
            for path, name in photos.classes.items():
                if name:
                    self._entries[path] = spellings.setdefault(class_key(name), name), bool(new)
                else:
                    skip(self.skipped, path, "it has no class")
        if len(self._entries) > MAX_PHOTOS or len(spellings) > MAX_CLASSES:
            raise CloudmaskError(
                f"{len(self._entries):,} photos of {len(spellings):,} classes are past the limit "
                f"of {MAX_PHOTOS:,} photos and {MAX_CLASSES} classes."
            )
        self._need_two({name for name, _ in self._entries.values()})
        if not self.names_in(False):
            raise CloudmaskError(
                "The source lists only the target's photos: give each photos of its own."
            )
        sources = [photos.source for photos in self.lists]
        alike = len({source.name for source in sources}) < len(sources)
        self.views = [f"{s.parent.name}/{s.name}" if alike else s.name for s in sources]

    def names_in(self, new: bool) -> set[str]:
        """Return the classes of one camera."""
        return {name for name, view in self._entries.values() if view == new}

    def keep_shared(self) -> None:
        """Leave out the classes that only one camera has."""
        old, new = self.names_in(False), self.names_in(True)
        if old != new:
            log.info("Left out, as only one camera has them: %s.", ", ".join(sorted(old ^ new)))
        self._entries = {p: entry for p, entry in self._entries.items() if entry[0] in old & new}
        if len(old & new) < 2:
            raise CloudmaskError(
                f"The two cameras must share at least two classes, and share {len(old & new)}: "
                "give a class the same name in both, and each camera photos of its own."
            )

    def circle(self, path: Path) -> float:
        """Return a photo's crop."""
        own = None if self._entries[path][1] else self.options.source_circle
        return (self.options.circle or 0) if own is None else own

    def read(self, progress: Progress) -> None:
        """Set `paths`, `classes` and `examples`, which has no values yet if VGG is to be tuned."""
        tuning = self.options.fine_tune
        if self.descriptor.uses_dinov2:
            self.origins["dinov2"] = "@".join(hub.RELEASES["dinov2"][:2])
        if self.descriptor.uses_vgg:
            depth = None if tuning else self.descriptor.layers[-1]
            self.descriptor = self._with_weights(self._vgg(depth))
        values = np.empty((len(self._entries), 0 if tuning else self.descriptor.length), "f4")
        seen: dict[bytes, Path] = {}
        # Of two copies, the new camera's stays.
        order = sorted(self._entries, key=lambda path: not self._entries[path][1])
        with (
            nullcontext(lambda _: np.empty(0)) if tuning else self.descriptor.running() as describe
        ):

            def work(photo: Photo) -> tuple[bytes, str, Array]:
                self.frames.append(frame_kind(photo.pixels))
                digest = hashlib.sha256(photo.pixels).digest()
                return digest, photo.time or "", describe(photo.pixels)

            circles = {path: self.circle(path) for path in order}
            for path, (digest, time, row) in each_photo(circles, work, self.skipped, progress):
                self._times[path] = time
                first = seen.setdefault(digest, path)
                if first == path:
                    values[len(seen) - 1] = row
                elif self._entries[first][0] == self._entries[path][0]:
                    skip(self.skipped, path, f"it is a copy of {first}")  # and would flatter scores
                else:
                    for one, other in (first, path), (path, first):
                        skip(self.skipped, one, f"its copy {other} has another class")
        kept = [row for row, path in enumerate(seen.values()) if str(path) not in self.skipped]
        self.paths = [path for path in seen.values() if str(path) not in self.skipped]
        for photos in self.lists:
            if photos.classes.keys().isdisjoint(self.paths):
                raise none_readable(photos.source, self.skipped)
        self._entries = {path: self._entries[path] for path in self.paths}
        names, new = zip(*self._entries.values(), strict=True)
        self.classes = sorted(self._need_two(set(names)))
        labels = np.array([self.classes.index(name) for name in names])
        self.examples = Examples(
            values[kept] if len(kept) < len(values) else values, labels, np.array(new)
        )

    def folds(self, count: int) -> list[Array]:
        """Return the photos that each fold holds out: a stretch of time, or else of file names."""
        order = sorted(enumerate(self.paths), key=lambda each: (self._times[each[1]], each[1]))
        numbers = np.array([number for number, _ in order])
        return runs(self.examples.labels, self.examples.new, count, numbers)

    def described(self, chosen: Array, progress: Progress) -> tuple[Descriptor, Examples]:
        """Return every photo's values. Fine-tuning, if asked for, sees only the `chosen` photos."""
        if not self.options.fine_tune:
            return self.descriptor, self.examples
        paths, network = [self.paths[i] for i in np.flatnonzero(chosen)], self._vgg(None)
        with slow_module("tensors").torch_threads(THREADS.get()):
            slow_module("tuning").fine_tune(
                network,
                lambda index: read_photo(paths[index], self.circle(paths[index])).pixels,
                self.examples.labels[chosen],
                self.options.fine_tune,
                self.options.seed,
                part_of(progress, 0, 0.9),
            )
        descriptor = self._with_weights(network)
        with descriptor.running() as describe:
            values = self.values_by(describe, part_of(progress, 0.9, 0.1))
        return descriptor, replace(self.examples, values=values)

    def values_by(self, describe: Callable[[Array], Array], progress: Progress) -> Array:
        """Return a function of the pixels for each of `paths`."""
        lost: dict[str, str] = {}
        circles = {path: self.circle(path) for path in self.paths}
        found = each_photo(circles, lambda p: describe(p.pixels), lost, progress)
        values = np.array([row for _, row in found])
        if lost:
            raise CloudmaskError(f"{next(iter(lost))} changed while it was in use.")
        return values

    def counts(self) -> dict[str, list[int]]:
        """Return each class's photos in the source, and in the target if there is one."""
        table = np.zeros((len(self.classes), len(self.lists)), int)
        np.add.at(table, (self.examples.labels, self.examples.new.astype(int)), 1)
        return dict(zip(self.classes, table.tolist(), strict=True))

    def _vgg(self, depth: int | None) -> object:
        backbone, given = self.descriptor.backbone, self.options.weights
        path = existing(given) if given else hub.fetch(backbone)
        repository = hub.RELEASES[backbone].repository
        self.origins[backbone] = path.name if given else f"{repository}@{path.parent.name}"
        return slow_module("vgg").load(backbone, path, depth)

    def _with_weights(self, network: object) -> Descriptor:
        weights = slow_module("vgg").export(network, self.descriptor.layers[-1])
        return replace(self.descriptor, weights=weights)

    @staticmethod
    def _need_two(names: set[str]) -> set[str]:
        if len(names) < 2:
            raise CloudmaskError(
                f"The photos have only one class, {min(names)}: at least two are needed. "
                "Give the folder that directly holds a folder for each class."
            )
        return names
