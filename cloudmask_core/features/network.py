"""Any fully convolutional network, run by ONNX Runtime: feature groups N and Deep.

docs/model-format.md says what a graph is given, and what it must return.
"""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.compiling import kernel
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.runtime import session_of
from cloudmask_core.options import LEVELS
from cloudmask_core.sensors.missions import INPUTS

ALIGNMENTS = (16, 32, 64)
PATCHES_AT_ONCE = 64  # so that their activations stay in cache
_STARTING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Network:
    """An ONNX graph, with what is needed to feed it. A scene may lack the `optional` bands.

    A band enters as `gain` * (1 + reflectance / its floor) ** 0.25 + `shift`, which is much like a
    logarithm. The graph uses up a `halo` around a block whose sides are multiples of `alignment`;
    in the form `patch`, it sees each pixel's neighbourhood by itself. It is told which of
    `levels` a scene has, where that is known.
    """

    graph: bytes
    bands: tuple[str, ...]
    optional: tuple[str, ...]
    floors: tuple[float, ...]
    gain: float
    shift: float
    outputs: tuple[str, ...]
    halo: int
    alignment: int = ALIGNMENTS[0]
    form: str = "dense"
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        numbers = np.array([*self.floors, self.gain, self.shift], float)
        if not (
            self.bands == tuple(role for role in INPUTS if role in self.bands)
            and set(self.optional) < set(self.bands)
            and len(self.floors) == len(self.bands)
            and np.isfinite(numbers).all()
            and min(self.floors) > 0
            and 0 < len(set(map(str, self.outputs))) == len(self.outputs)
            and self.halo in range(513)
            and self.alignment in ALIGNMENTS
            and self.form in ("dense", "patch")
            and set(self.levels) <= set(LEVELS)
            and all(np.isfinite(array).all() for array in self.weights.values())
        ):
            raise ValueError("its network is not valid")

    @classmethod
    def restore(cls, settings: Mapping[str, Any], graph: Array) -> Network:
        """Read the stored form, which is not trusted."""
        own: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()
        }
        digest, network = own.pop("digest"), cls(graph.tobytes(), **own)
        if digest != network.digest:
            raise ValueError("its network's weights have changed")
        return network

    def stored(self) -> tuple[dict[str, Any], Array]:
        """Return the settings, and the graph as bytes."""
        settings = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return settings | {"digest": self.digest}, np.frombuffer(self.graph, np.uint8)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The graph's constants. One that could name a file, loop or run code is refused."""
        import onnx  # noqa: PLC0415 - jobs with no network do without it
        from google.protobuf.message import DecodeError  # noqa: PLC0415

        try:
            model = onnx.load_model_from_string(self.graph)
        except DecodeError as error:
            raise ValueError("its graph is not ONNX") from error
        attributes = [each for node in model.graph.node for each in node.attribute]
        tensors = [*model.graph.initializer, *(t for a in attributes for t in (a.t, *a.tensors))]
        if (
            model.functions
            or model.graph.sparse_initializer
            or any(node.domain for node in model.graph.node)
            or any(a.g.node or a.graphs or a.sparse_tensor.dims for a in attributes)
            or any(tensor.data_location or tensor.external_data for tensor in tensors)
        ):
            raise ValueError("its graph holds more than plain operators and their weights")
        return {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the weights."""
        content = b"".join(self.weights[name].tobytes() for name in sorted(self.weights))
        return hashlib.sha256(content).hexdigest()[:16]

    def __call__(self, bands: Mapping[str, Plane], level: str | None = None) -> Planes:
        """Return the outputs for a block that has `halo` around it."""
        if self.form == "dense":
            planes, channels = self.encode(bands, level)
            shape = (side - 2 * self.halo for side in planes.shape[1:])
            return self._run(planes[None], channels, (len(self.outputs), *shape))
        side = 2 * self.halo + 1
        windows = sliding_window_view(np.stack(list(bands.values())), (side, side), (1, 2))
        rows = [self.on_patches(row) for row in windows.transpose(1, 2, 0, 3, 4)]
        return np.stack(rows).transpose(2, 0, 1)

    def on_patches(self, patches: Array) -> Array:
        """Return (patches, outputs) for reflectance (patches, bands, side, side)."""
        out = np.zeros((len(patches), len(self.outputs)), np.float32)
        wanted = np.flatnonzero(~np.isnan(patches[:, 0, self.halo, self.halo]))
        for start in range(0, len(wanted), PATCHES_AT_ONCE):
            some = wanted[start : start + PATCHES_AT_ONCE]
            batch = patches[np.resize(some, PATCHES_AT_ONCE)].swapaxes(0, 1)
            rows = batch.reshape(len(batch), PATCHES_AT_ONCE, -1)
            planes, channels = self.encode(dict(zip(self.bands, rows, strict=True)))
            planes = planes.reshape(-1, *batch.shape[1:]).swapaxes(0, 1).copy()
            out[some] = self._run(planes, channels, (PATCHES_AT_ONCE, out.shape[1]))[: len(some)]
        return out

    def encode(
        self, bands: Mapping[str, Plane], level: str | None = None
    ) -> tuple[Planes, tuple[int, ...]]:
        """Return the planes that a graph is given, and which of its channels each is.

        Channel 0 is 1 over nodata. The bands follow; then, for each optional one and each level, a
        plane that is 1 where the scene has it. Channels that would be all 0 are left out.
        """
        present = [band for band in self.bands if band in bands]
        optional = [band for band in self.optional if band in bands]
        channels = [0, *(1 + self.bands.index(band) for band in present)]
        channels += [1 + len(self.bands) + self.optional.index(band) for band in optional]
        if level in self.levels:
            channels.append(1 + len(self.bands) + len(self.optional) + self.levels.index(level))
        used, witness = len(channels), next(b for b in present if b not in optional)
        channels += [0] * (-used % 4 if used > 7 else 0)  # as the runtime's fast layout needs
        planes = np.empty((len(channels), *bands[present[0]].shape), np.float32)
        planes[0], planes[used:] = np.isnan(bands[witness]), 0
        planes[1 + len(present) + len(optional) : used] = planes[0] == 0
        for plane, band in zip(planes[1:], present, strict=False):
            terms = 1 / self.floors[self.bands.index(band)], self.gain, self.shift
            _encode(np.ascontiguousarray(bands[band]), *np.array(terms, np.float32), plane)
        for plane, band in zip(planes[1 + len(present) :], optional, strict=False):
            plane[:] = ~np.isnan(bands[band])
        return planes, tuple(channels)

    def _run(self, planes: Array, channels: tuple[int, ...], shape: Sequence[int]) -> Array:
        try:
            with _STARTING:
                run = _session(self.graph, planes.shape, channels)
            return np.asarray(run(None, {"planes": planes})[0], np.float32).reshape(shape)
        except MemoryError:
            raise
        except Exception as error:  # the runtime's errors have no common class
            raise CloudmaskError(f"The model's network cannot be run ({error}).") from error


@kernel
def _encode(band: Plane, scale: float, gain: float, shift: float, out: Plane) -> None:
    """Selects, not branches, keep this vectorised."""
    zero, one = np.float32(0), np.float32(1)
    for y in range(len(band)):
        values, line = band[y], out[y]
        for x in range(len(line)):
            light = values[x] if values[x] > 0 else zero
            encoded = gain * np.sqrt(np.sqrt(one + light * scale)) + shift
            line[x] = encoded if values[x] == values[x] else zero


@lru_cache(maxsize=16)
def _session(graph: bytes, shape: tuple[int, ...], channels: tuple[int, ...]) -> Callable[..., Any]:
    """With its shape and channels fixed, a graph's sums fuse with its convolutions."""
    import onnx  # noqa: PLC0415

    model = onnx.load_model_from_string(graph)
    del model.graph.input[:]
    model.graph.input.append(onnx.helper.make_tensor_value_info("planes", 1, shape))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(channels), "channels"))
    return session_of(model.SerializeToString())
