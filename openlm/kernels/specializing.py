"""Compiling a loop for one set of features, with the arithmetic that `tracing.py` writes."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from openlm.core.compiling import Intrinsic, Kernel, i64, inlined, u64


def specialized(
    loop: Callable[..., None], index: str, counters: Sequence[str], constants: Mapping[str, bool]
) -> Kernel:
    """A copy of `loop` with these global `constants`, whose `table_index` is the formula `index`.

    That function takes the `counters` in their order.
    """
    functions = {
        "i64": i64,
        "add": _add,
        "subtract": _subtract,
        "multiply": _multiply,
        "minimum": min,
        "maximum": max,
        "floor_divide": floor_divide,
        "bit_length": _bit_length,
        "log2_eighths": _log2_eighths,
    }
    table_index = inlined(eval(f"lambda {', '.join(counters)}: {index}", functions))
    copy = FunctionType(
        loop.__code__, {**loop.__globals__, **constants, "table_index": table_index}
    )
    # Numba's cache goes by the function's name.
    copy.__qualname__ = f"advance_{hashlib.sha256(index.encode()).hexdigest()[:16]}"
    return Kernel(copy)


@inlined
def _add(a: int, b: int) -> int:
    return i64(u64(a) + u64(b))


@inlined
def _subtract(a: int, b: int) -> int:
    return i64(u64(a) - u64(b))


@inlined
def _multiply(a: int, b: int) -> int:
    return i64(u64(a) * u64(b))


@inlined
def floor_divide(dividend: int, divisor: int) -> int:
    return dividend // divisor if divisor else 0


@intrinsic
def _leading_zeros(typing_context: object, word: types.Integer) -> Intrinsic:
    zero_is_defined = ir.IntType(1)(0)
    return word(word), lambda context, builder, _, args: builder.ctlz(args[0], zero_is_defined)


@inlined
def _bit_length(x: int) -> int:
    return 64 - _leading_zeros(abs(x))


@inlined
def _log2_eighths(x: int) -> int:
    size = max(1, abs(x))
    zeros = _leading_zeros(size)
    return 8 * (62 - zeros) + i64(u64(size << zeros) >> u64(60))
