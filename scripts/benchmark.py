"""Time the product beside its peers, on two threads: python -m scripts.benchmark DATA [PART...]

`predict` needs ukis-csmask, onnxruntime and s2cloudless; `textures` needs Orfeo Toolbox; and
`interfaces` times `qgis_process` too if that is on the PATH, with the plugin enabled.
"""

import argparse
import tempfile
from pathlib import Path

from scripts.benchmarks import commands, kernels, sky
from scripts.labelled import print_table

PARTS = {
    "predict": commands.predict,
    "compare": commands.compare,
    "trees": kernels.trees,
    "textures": kernels.textures,
    "deep": kernels.deep,
    "sky": sky.sky,
}


def main() -> None:
    """Print the tables of docs/benchmarks.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "interfaces"])
    arguments = parser.parse_args()
    rows: list[list[object]] = [["work", "ours (s)", "MB", "peer", "peer (s)", "ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts:
            if part == "interfaces":
                print_table(commands.interfaces(arguments.data, Path(folder)))
                continue
            for work, ours, peer, theirs, peak in PARTS[part](arguments.data, Path(folder)):
                memory = f"{peak:.0f}" if peak else ""
                beside = [f"{theirs:.2f}", theirs / ours] if theirs else ["", ""]
                rows.append([work, f"{ours:.2f}", memory, peer, *beside])
    if rows[1:]:
        print_table(rows)


if __name__ == "__main__":
    main()
