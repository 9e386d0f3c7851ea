"""The model file: a zip of a JSON manifest, plain arrays and ONNX graphs (docs/model-format.md)."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError

Arrays = Mapping[str, Array]

FORMAT = "cloudmask-model"
VERSION = 2
MANIFEST, GRAPH = "manifest.json", ".onnx"  # a graph travels as an array of its bytes
MAX_EXPANDED_BYTES = 512 << 20
KINDS = {"mask": "masking scenes", "sky": "classifying sky photos"}

DAMAGE = (  # what reading untrusted settings and arrays can raise
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_archive(path: Path | io.BytesIO, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    """Write the file. The same content always gives the same bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, indent=1, allow_nan=False)
    if len(text) + sum(array.nbytes + 128 for array in arrays.values()) > MAX_EXPANDED_BYTES:
        raise CloudmaskError(f"The model would pass the limit of {MAX_EXPANDED_BYTES >> 20} MB.")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            graph = name.endswith(GRAPH)
            content = array.tobytes() if graph else array_bytes(array)
            member = zipfile.ZipInfo(name if graph else f"{name}.npy")
            # Deflating a graph would be a third of the time that a correction takes.
            method = zipfile.ZIP_STORED if graph else zipfile.ZIP_DEFLATED
            archive.writestr(member, content, method, compresslevel=1)


def read_archive[T](path: Path, kind: str, assemble: Callable[[Mapping[str, Any], Arrays], T]) -> T:
    """Read a file that is not trusted; `assemble` raises one of `DAMAGE` if it is not valid."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_EXPANDED_BYTES:
                raise ValueError(f"it expands to over {MAX_EXPANDED_BYTES >> 20} MB")
            if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("its compression is not deflate")  # the others have no bound
            manifest = json.loads(_content(archive, archive.getinfo(MANIFEST)))
            _check_header(path.name, manifest, kind)
            arrays = {
                member.filename.removesuffix(".npy"): bytes_array(_content(archive, member))
                for member in members
                if member.filename.endswith(".npy")
            }
            for member in (each for each in members if each.filename.endswith(GRAPH)):
                arrays[member.filename] = np.frombuffer(_content(archive, member), np.uint8)
        return assemble(manifest, arrays)
    except DAMAGE as error:
        cause = str(error).strip("'\".").splitlines()[:1] or [type(error).__name__]
        raise CloudmaskError(
            f"{path.name} is damaged or is not a Cloudmask model ({cause[0]})."
        ) from error


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read by size: without one, zipfile would expand a member past what it declares."""
    with archive.open(member) as file:
        return file.read(member.file_size)


def _check_header(name: str, manifest: Mapping[str, Any], kind: str) -> None:
    if manifest["format"] == FORMAT and manifest["version"] > VERSION:
        raise CloudmaskError(f"{name} was made by a newer Cloudmask: upgrade to use it.")
    if manifest["format"] != FORMAT or manifest["version"] not in range(1, VERSION + 1):
        raise ValueError("its manifest is not valid")
    if (found := manifest.get("kind", "mask")) != kind:
        raise CloudmaskError(f"{name} is a model for {KINDS[found]}, not for {KINDS[kind]}.")


def array_bytes(array: Array) -> bytes:
    """Return an array in NumPy's own format."""
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def bytes_array(content: bytes) -> Array:
    """Undo `array_bytes`."""
    array: Array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    return array


def filed(folder: str, holder: Any) -> dict[str, Array]:
    """Return the fields of a dataclass of arrays, named as in the file."""
    return {f"{folder}/{field.name}": getattr(holder, field.name) for field in fields(holder)}


def under(folder: str, arrays: Arrays) -> dict[str, Array]:
    """Return the arrays of one folder, by their names within it."""
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
