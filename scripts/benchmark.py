"""Time the product beside its peers, on two threads: python -m scripts.benchmark DATA [PART...]

A peer runs in the first Python that has it: this one, or one of CLOUDMASK_PEERS, which is a list
like PATH. Orfeo Toolbox and `qgis_process`, with the plugin enabled, are taken from the PATH.
Our commands run in CLOUDMASK_PYTHON if that is set, which should be a plain install.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from scripts.benchmarks import commands, interfaces, kernels, seasons, sky, targets
from scripts.benchmarks.timing import MissingPeerError, Table
from scripts.labelled import print_table

TABLES = {
    "targets": targets.targets,
    "interfaces": interfaces.interfaces,
    "tiles": seasons.whole_tiles,
    "scale": interfaces.scale,
}
PEERS = {
    "predict": commands.predict,
    "safe": commands.safe,
    "seasons": seasons.seasons,
    "fmask": commands.fmask,
    "forest": commands.forest,
    "compare": commands.compare,
    "trees": kernels.trees,
    "textures": kernels.textures,
    "deep": kernels.deep,
    "sky": sky.sky,
}


def beside_peers(parts: list[str], data: Path, work: Path) -> Table:
    """Return one table for these parts."""
    rows: Table = [["work", "ours (s)", "MB", "peer", "peer (s)", "peer's MB", "ratio"]]
    for part in parts:
        try:
            rows += [row.cells() for row in PEERS[part](data, work)]
        except MissingPeerError as error:
            print(f"Left out {part}: {error} is not installed.", file=sys.stderr)
    return rows


def main() -> None:
    """Print the tables of docs/benchmarks.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*PEERS, *TABLES])
    parser.add_argument("--work", type=Path, help="a folder in which the large scenes are kept")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = given.work or Path(folder)
        if parts := [part for part in given.parts if part not in TABLES]:
            print_table(beside_peers(parts, given.data, work))
        for part in filter(TABLES.__contains__, given.parts):
            print_table(TABLES[part](given.data, work))


if __name__ == "__main__":
    main()
