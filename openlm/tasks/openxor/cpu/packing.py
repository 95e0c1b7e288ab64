"""Moving between rows that hold a bit in each byte and machine words that hold many bits.

The first byte is the word's lowest bit. LLVM turns each conversion into a few vector instructions.
"""

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from openlm.core.compiling import Bytes, Intrinsic, i64, inlined, pointer_into, u64

WORD = 64  # bits
_BIT, _BYTE = ir.IntType(1), ir.IntType(8)


@intrinsic
def _pack(typing_context: object, row: types.Array, at: types.Integer) -> Intrinsic:
    def build(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, args: list[ir.Value]
    ) -> ir.Value:
        place = pointer_into(context, builder, row, args[0], args[1], ir.VectorType(_BYTE, WORD))
        flags = builder.trunc(builder.load(place, align=1), ir.VectorType(_BIT, WORD))
        return builder.bitcast(flags, ir.IntType(WORD))

    return types.int64(row, types.int64), build


@intrinsic
def _unpack(
    typing_context: object, row: types.Array, at: types.Integer, bits: types.Integer
) -> Intrinsic:
    def build(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, args: list[ir.Value]
    ) -> ir.Value:
        place = pointer_into(context, builder, row, args[0], args[1], ir.VectorType(_BYTE, WORD))
        flags = builder.bitcast(args[2], ir.VectorType(_BIT, WORD))
        builder.store(builder.zext(flags, ir.VectorType(_BYTE, WORD)), place, align=1)
        return context.get_dummy_value()

    return types.none(row, types.int64, types.int64), build


@inlined
def read_word(row: Bytes, at: int) -> int:
    """The `WORD` bits from index `at` on, with zeros past the row's end."""
    if at + WORD <= len(row):
        return _pack(row, at)
    if at < len(row) and len(row) >= WORD:
        return i64(u64(_pack(row, len(row) - WORD)) >> u64(at + WORD - len(row)))
    word = 0
    for index in range(at, len(row)):
        word |= (row[index] & 1) << (index - at)
    return word


@inlined
def write_word(row: Bytes, at: int, word: int) -> None:
    """Write `WORD` bits from index `at` on, as far as the row goes."""
    if at + WORD <= len(row):
        _unpack(row, at, word)
        return
    for index in range(at, len(row)):
        row[index] = word >> (index - at) & 1


@inlined
def lowest(word: int, count: int) -> int:
    """The word's lowest `count` bits, for a count below `WORD`."""
    return word & ((1 << count) - 1)
