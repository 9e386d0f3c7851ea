"""The DINOv2 descriptor: the published weights, under a graph that ONNX Runtime runs.

The weights are inputs of the graph, so that starting it copies none of them.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.runtime import session_of
from cloudmask_core.models.graph import Graph
from cloudmask_core.sky.hub import fetch
from cloudmask_core.sky.photos import SIDE, standardised

BLOCKS = (6, 9, 12)  # the earlier ones still know texture, which the last has given up for objects
WIDTH, HEADS, PATCH, LEARNT = 384, 6, 14, 37  # the last is the side of its map of positions
PLACES = "embeddings.position_embeddings"


@cache
def load() -> Callable[[Array], Array]:
    """Return the function that gives the mean and the spread of the patch tokens after `BLOCKS`."""
    path = fetch("dinov2")
    try:
        weights = load_file(path)
    except Exception as error:  # safetensors' error has no other base
        raise CloudmaskError(f"The download in {path.parent} is damaged: delete it.") from error
    run = session_of(_graph(weights))

    def describe(pixels: Array) -> Array:
        photo = standardised(pixels[None]).transpose(0, 3, 1, 2).copy()
        (tokens,) = run(None, {"photo": photo, **weights})
        patches = tokens.reshape(len(BLOCKS), -1, WIDTH)[:, 1:]
        return np.hstack([patches.mean(axis=1), patches.std(axis=1, ddof=1)]).ravel()

    return describe


def _graph(weights: Mapping[str, Array]) -> bytes:
    g = Graph({})

    def layer(operator: str, name: str, x: str, **settings: object) -> str:
        return g.add(operator, x, f"{name}.weight", f"{name}.bias", **settings)

    def linear(name: str, x: str) -> str:
        return layer("Gemm", name, x, transB=1)

    def norm(name: str, x: str) -> str:
        return layer("LayerNormalization", name, x, epsilon=1e-6)

    def attended(name: str, x: str) -> str:
        query, key, value = (
            g.add(
                "Transpose",
                g.add(
                    "Reshape", linear(f"{name}.attention.{part}", x), [-1, HEADS, WIDTH // HEADS]
                ),
                perm=order,
            )
            for part, order in (("query", [1, 0, 2]), ("key", [1, 2, 0]), ("value", [1, 0, 2]))
        )
        scores = g.add("MatMul", g.add("Mul", query, (WIDTH // HEADS) ** -0.5), key)
        mixed = g.add("Transpose", g.add("MatMul", g.add("Softmax", scores), value), perm=[1, 0, 2])
        return linear(f"{name}.output.dense", g.add("Reshape", mixed, [-1, WIDTH]))

    def widened(name: str, x: str) -> str:
        x = linear(f"{name}.fc1", x)
        gate = g.add("Add", g.add("Erf", g.add("Div", x, 2**0.5)), 1.0)
        return linear(f"{name}.fc2", g.add("Mul", g.add("Mul", x, gate), 0.5))

    # It learnt on larger pictures, so its map of positions is shrunk to ours.
    first, rest = np.split(weights[PLACES][0], [1])
    learnt, side = rest.T.reshape(1, WIDTH, LEARNT, LEARNT), SIDE // PATCH
    places = g.add("Resize", learnt, "", "", [1, WIDTH, side, side], mode="cubic")
    x = layer("Conv", "embeddings.patch_embeddings.projection", "photo", strides=[PATCH] * 2)
    x = g.add("Transpose", g.add("Reshape", g.add("Add", x, places), [WIDTH, -1]))
    x, kept = g.add("Concat", first + weights["embeddings.cls_token"][0], x, axis=0), []
    for number in range(BLOCKS[-1]):
        block = f"encoder.layer.{number}"
        for n, (step, part) in enumerate([(attended, "attention"), (widened, "mlp")], 1):
            change = step(f"{block}.{part}", norm(f"{block}.norm{n}", x))
            x = g.add("Add", x, g.add("Mul", change, f"{block}.layer_scale{n}.lambda1"))
        kept += [norm("layernorm", x)] if number + 1 in BLOCKS else []
    shapes = {"photo": (1, 3, SIDE, SIDE)} | {name: each.shape for name, each in weights.items()}
    return g.finish(g.add("Concat", *kept, axis=0), shapes)
