"""Fixed-width vectors for Numba kernels that LLVM will not vectorise well by itself.

A `Lanes` value lives in registers. It compiles to LLVM's portable vector instructions, so one
kernel serves AVX2, AVX-512 and NEON. Nothing here checks bounds: `load` and `store` address a
C-contiguous array by flat index, and the caller keeps the whole vector inside it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Typed = tuple[Any, Callable[..., Any]] | None


class Lanes(types.Type):
    """`count` values of one scalar type."""

    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        scalar = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.count))


def _address(context: Any, builder: Any, array: Any, args: Any, vector: ir.Type) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _splat(builder: Any, vector: ir.VectorType, scalar: Any) -> Any:
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Typed:
    """Return `count` (a constant) values from flat position `index`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_address(context, builder, array, args, vector), align=1)

    return lanes(array, types.intp, count), build


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Typed:
    """Write the bytes of `lanes` at flat position `index`."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, args[2].type), align=1)

    return types.void(array, types.intp, lanes), build


@intrinsic
def at_least(_: Any, lanes: Any, bound: Any) -> Typed:
    """Return `lanes >= bound` for 64 unsigned lanes as one word, a bit a lane."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.icmp_unsigned(">=", args[0], _splat(builder, args[0].type, args[1]))
        return builder.bitcast(bits, ir.IntType(64))

    return types.uint64(lanes, lanes.dtype), build


@intrinsic
def multiply_add(_: Any, lanes: Any, factor: Any, total: Any) -> Typed:
    """Return `lanes * factor + total` for float32 lanes and a scalar factor."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        vector = args[0].type
        fused = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector] * 3),
            f"llvm.fmuladd.v{vector.count}f32",
        )
        return builder.call(fused, [args[0], _splat(builder, vector, args[1]), args[2]])

    return lanes(lanes, types.float32, lanes), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Give `Lanes` a binary operator, whose right side is `Lanes` or a scalar."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Typed:
        scalar = not isinstance(right, Lanes)

        def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
            other = _splat(builder, args[0].type, args[1]) if scalar else args[1]
            return getattr(builder, instruction)(args[0], other)

        return left(left, left.dtype if scalar else right), build

    overload(symbol, jit_options={"forceinline": True})(
        lambda left, right: (
            (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None
        )
    )


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
