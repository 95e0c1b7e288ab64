"""Numba's compiler, with a cache that is safe to use and never required."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

from openlm.core import clock
from openlm.core.fingerprint import fingerprint

# Kernels allocate nothing, so reference counting, which would double their time, is turned off.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "nsz", "nnan"}}

Bytes = NDArray[np.uint8]
Indices = NDArray[np.uint32]
Int32s = NDArray[np.int32]
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Intrinsic = tuple[Signature, Callable[..., ir.Value]]  # a signature, and what writes its LLVM code

# Casts. An unsigned index needs no check for a negative one.
u32: Any = np.uint32
u64: Any = np.uint64
i64: Any = np.int64
f32: Any = np.float32

inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class Kernel:
    """A function that is compiled on first use, outside any timing, and that releases the GIL."""

    def __init__(self, function: Callable[..., object]) -> None:
        # Numba's cache notices a change in a kernel's own file only, but the constants and the
        # inlined functions of others are compiled in.
        suffix = f"_{fingerprint(function.__module__)}"
        function.__qualname__ = function.__qualname__.removesuffix(suffix) + suffix
        try:
            self._compiled = njit(nogil=True, cache=True, **_OPTIONS)(function)
        except RuntimeError:  # no folder can be written, so it is compiled in every process
            self._compiled = njit(nogil=True, **_OPTIONS)(function)

    def prepare(self, *arguments: object) -> None:
        """Compile for arguments of these types. Call it before threads share the kernel."""
        if not self._compiled.overloads:
            with clock.untimed():
                signature = tuple(map(self._compiled.typeof_pyval, arguments))
                try:
                    self._compiled.compile(signature)
                except OSError:  # of the cache, as on a full disk
                    if not self._compiled.overloads:
                        self._compiled = njit(nogil=True, **_OPTIONS)(self._compiled.py_func)
                        self._compiled.compile(signature)

    def __call__(self, *arguments: object) -> Any:
        self.prepare(*arguments)
        return self._compiled(*arguments)


def pointer_into(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    at: ir.Value,
    target_type: ir.Type,
) -> ir.Value:
    """For an intrinsic: the address of `array[at]`, as a pointer to `target_type`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), target_type.as_pointer())


@intrinsic
def count_ones(typing_context: object, word: types.Integer) -> Intrinsic:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@inlined
def random_word(key: int, counter: int) -> np.uint64:
    """`Noise.word_at`, as a uint64."""
    x = u64(key) + u64(counter + 1) * u64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return x ^ (x >> u64(31))


@inlined
def random_uniform(key: int, counter: int) -> np.float32:
    """`Noise.uniform_at`."""
    return f32(i64(random_word(key, counter) >> u64(40))) * f32(2.0**-24)


@inlined
def random_below(key: int, counter: int, bound: int) -> int:
    """`Noise.below_at`."""
    low = random_word(key, counter) & u64(0xFFFFFFFF)
    return i64(low * u64(bound) >> u64(32))
