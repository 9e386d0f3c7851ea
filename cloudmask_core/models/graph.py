"""Writing the ONNX graph of a network whose weights are plain arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array

BLANK = -1e9  # added over nodata, so that the activation there is 0 and acts as zero padding


class Graph:
    """`arrays` has `LAYER.weight` (rows, columns, inputs, outputs) and `LAYER.bias` for each layer.

    Each method adds nodes, and returns the name of their result.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self._constants: dict[str, Array] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add any operator. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator}{len(self._nodes)}"
        self._nodes.append((operator, names, result, attributes))
        return result

    def _constant(self, values: Any, name: str = "") -> str:
        array, name = np.asarray(values), name or f"constant{len(self._constants)}"
        self._constants[name] = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        return name

    def _weights(self, layer: str) -> tuple[str, str]:
        weight = self.arrays[f"{layer}.weight"].transpose(3, 2, 0, 1)
        bias = self._constant(self.arrays[f"{layer}.bias"], f"{layer}.bias")
        return self._constant(weight, f"{layer}.weight"), bias

    def convolve(
        self,
        layer: str,
        x: str,
        nodata: str = "",
        pad: int = 0,
        bias: bool = True,
        given: bool = False,
    ) -> str:
        """Run a layer, with `BLANK` added where `nodata` is 1. One of size 2 halves the image.

        A first layer runs on only the channels that are `given`.
        """
        size, *_, outputs = self.arrays[f"{layer}.weight"].shape
        settings = {"strides": [2 if size == 2 else 1] * 2, "pads": [pad] * 4}
        weight, *more = self._weights(layer)[: 1 + bias]
        weight = self.add("Gather", weight, "channels", axis=1) if given else weight
        y = self.add("Conv", x, weight, *more, **settings)
        if nodata:  # as a convolution, which the runtime fuses; a product it would not
            y = self.add("Add", y, self.add("Conv", nodata, np.full((outputs, 1, 1, 1), BLANK)))
        return y

    def first(self, layer: str, x: str, pad: int = 0) -> str:
        """Run a first layer on the channels that are given, blanking by the middle of channel 0."""
        weight, bias = self._weights(layer)
        size, *_, outputs = self.arrays[f"{layer}.weight"].shape
        blank = np.zeros((outputs, 1, size, size))
        blank[:, 0, size // 2, size // 2] = BLANK
        weight = self.add("Gather", self.add("Concat", blank, weight, axis=1), "channels", axis=1)
        return self.add("Relu", self.add("Conv", x, weight, bias, pads=[pad] * 4))

    def trim(self, x: str, margin: int, channels: int = 0) -> str:
        """Drop a margin. Given the `channels`, a convolution does so in the runtime's layout."""
        if margin and channels:
            middle = np.pad(np.ones((channels, 1, 1, 1)), [(0, 0)] * 2 + [(1, 1)] * 2)
            return self.add("Conv", x, middle, group=channels, dilations=[margin] * 2)
        return self.add("Slice", x, [margin] * 2, [-margin] * 2, [2, 3]) if margin else x

    def double(self, x: str, smooth: bool = False) -> str:
        """Double the image, by repeating pixels or by interpolating."""
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        modes = {"mode": "linear"} if smooth else modes
        return self.add("Resize", x, "", np.array([1.0, 1, 2, 2]), **modes)

    def nodata(self) -> str:
        """Return channel 0 of the input."""
        return self.add("Slice", "planes", [0], [1], [1])

    def finish(self, result: str, shapes: Mapping[str, Sequence[int]] | None = None) -> bytes:
        """Return the file's bytes. Its inputs are a masking network's, or floats of `shapes`."""
        from onnx import TensorProto, helper, numpy_helper  # noqa: PLC0415 - slow to load

        nodes = [helper.make_node(op, ins, [out], **more) for op, ins, out, more in self._nodes]
        declare = helper.make_tensor_value_info
        inputs = [declare(n, TensorProto.FLOAT, shape) for n, shape in (shapes or {}).items()] or [
            declare("planes", TensorProto.FLOAT, ["batch", "given", "rows", "columns"]),
            declare("channels", TensorProto.INT64, ["given"]),
        ]
        constants = [numpy_helper.from_array(a, name) for name, a in self._constants.items()]
        outputs = [declare(result, TensorProto.FLOAT, None)]
        graph = helper.make_graph(nodes, "cloudmask", inputs, outputs, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
        return bytes(model.SerializeToString())
