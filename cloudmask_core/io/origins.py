"""The files on this disk that a raster's pixels come from, however deeply they are nested."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote, zips
from cloudmask_core.io.files import LAYER_MARK, LENT, PathName
from cloudmask_core.io.raster import Raster

LEAVES = (".jpg", ".jpeg", ".png", ".json", ".xml", ".csv", ".zip")  # which lead to no other file
SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


def files_behind(sources: Iterable[PathName]) -> Iterator[Path]:
    """Yield the sources, their sidecars, the sources of VRTs, and the zips that hold any."""
    waiting, seen = [str(source).partition(LAYER_MARK)[0] for source in sources], set()
    while waiting:
        name = waiting.pop()
        if (key := os.path.normpath(name)) in seen or remote.is_remote(name):
            continue
        seen.add(key)
        if name in LENT:
            waiting += getattr(LENT[name], "src_dataset", LENT[name]).files
        if held := zips.holder_of(name):
            yield held[0]
        elif os.path.isfile(name):
            yield Path(name)
        elif inner := re.match(r'vrt://([^?]+)|\w\w+:.*?"(.+)"|GTIFF_DIR:\d+:(.+)', name):
            waiting += filter(None, inner.groups())  # the file of a subdataset
        if name.lower().endswith(".shp"):
            waiting += [name[:-4] + suffix for suffix in SHAPEFILE_PARTS]
        elif (held or os.path.isfile(name)) and not name.lower().endswith(LEAVES):
            with suppress(CloudmaskError), Raster(name) as raster:
                waiting += raster.files
