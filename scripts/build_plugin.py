"""Write dist/cloudmask.zip, which QGIS installs with Plugins > Install from ZIP."""

import argparse
import configparser
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = "cloudmask"
ENTRY = '''"""Cloudmask for QGIS."""

from .qgis_plugin import classFactory

__all__ = ["classFactory"]
'''


def build(output: Path) -> Path:
    """Pack the two packages, the metadata and the licence into one folder of a zip."""
    files = [ROOT / "metadata.txt", ROOT / "LICENSE", ROOT / "pyproject.toml"]  # set-up reads it
    for package in "qgis_plugin", "cloudmask_core":
        files += [p for p in (ROOT / package).rglob("*.*") if "__pycache__" not in p.parts]
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{FOLDER}/__init__.py", ENTRY)
        for path in sorted(files):
            archive.write(path, f"{FOLDER}/{path.relative_to(ROOT).as_posix()}")
    return output


def unfilled() -> list[str]:
    """Return the fields of metadata.txt that are left for the publisher."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", "utf-8")
    return [name for name, value in metadata["general"].items() if not value]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist" / "cloudmask.zip")
    print(build(parser.parse_args().output))
    if unfilled():
        print(
            f"Before publishing, fill in {', '.join(unfilled())} in metadata.txt.", file=sys.stderr
        )
