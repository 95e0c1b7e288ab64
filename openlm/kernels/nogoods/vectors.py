"""What the CPU kernel needs of LLVM directly. All of it is portable.

Numba's own vectoriser would unroll the short loops here into scalar code.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from openlm.core.compiling import Intrinsic, pointer_into
from openlm.kernels.nogoods.layout import BLOCK, FAN

_INT, _FLOAT = ir.IntType(32), ir.FloatType()
_NODE, _UNITS = ir.VectorType(_INT, FAN), ir.VectorType(_FLOAT, BLOCK)
_FUSED = ("contract",)


def _everywhere(builder: ir.IRBuilder, value: ir.Value, kind: ir.VectorType) -> ir.Value:
    first = builder.insert_element(ir.Constant(kind, None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, kind.count), None))


@intrinsic
def count_at_most(
    typing_context: object, counts: types.Array, at: types.Integer, bound: types.Integer
) -> Intrinsic:
    """`(counts[at : at + FAN] <= bound).sum()`, for int32 counts."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        node = builder.load(
            pointer_into(context, builder, counts, args[0], args[1], _NODE), align=4
        )
        within = builder.icmp_signed("<=", node, _everywhere(builder, args[2], _NODE))
        return builder.ctpop(builder.bitcast(within, _INT))

    return types.uint32(counts, types.int64, types.int32), build


@intrinsic
def add_after(
    typing_context: object,
    counts: types.Array,
    at: types.Integer,
    child: types.Integer,
    change: types.Integer,
) -> Intrinsic:
    """`counts[at + child + 1 : at + FAN] += change`, for int32 counts."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        place = pointer_into(context, builder, counts, args[0], args[1], _NODE)
        lanes = ir.Constant(_NODE, list(range(FAN)))
        later = builder.icmp_signed(">", lanes, _everywhere(builder, args[2], _NODE))
        changes = builder.and_(builder.sext(later, _NODE), _everywhere(builder, args[3], _NODE))
        builder.store(builder.add(builder.load(place, align=4), changes), place, align=4)

    return types.void(counts, types.int64, types.int32, types.int32), build


@intrinsic(prefer_literal=True)
def block_logit(
    typing_context: object,
    weights: types.Array,
    block: types.Integer,
    features: types.Array,
    count: types.Integer,
) -> Intrinsic | None:
    """What one block of hidden units adds to the logit of the first `count` of `features`.

    A block of `weights` is float32 [count + 2, BLOCK]: a row for each feature, the bias, and the
    output layer. `count` is a constant.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    feature_count = count.literal_value

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        start = builder.mul(args[1], args[1].type((feature_count + 2) * BLOCK))
        rows = pointer_into(context, builder, weights, args[0], start, _UNITS)
        inputs = pointer_into(context, builder, features, args[2], _INT(0), _FLOAT)

        def row(number: int) -> ir.Value:
            return builder.load(builder.gep(rows, [_INT(number)]), align=4)

        zero = ir.Constant(_UNITS, None)
        sums = [row(feature_count), zero]  # two chains, as an addition waits for the last
        for number in range(feature_count):
            value = _everywhere(builder, builder.load(builder.gep(inputs, [_INT(number)])), _UNITS)
            product = builder.fmul(row(number), value, flags=_FUSED)
            sums[number % 2] = builder.fadd(sums[number % 2], product, flags=_FUSED)
        units = builder.fadd(*sums)
        units = builder.select(builder.fcmp_ordered(">", units, zero), units, zero)
        terms = builder.fmul(units, row(feature_count + 1))
        for half in (4, 2, 1):
            partner = ir.Constant(ir.VectorType(_INT, BLOCK), [n ^ half for n in range(BLOCK)])
            terms = builder.fadd(terms, builder.shuffle_vector(terms, terms, partner))
        return builder.extract_element(terms, _INT(0))

    return types.float32(weights, types.uint64, features, count), build


@intrinsic
def prefetch(typing_context: object, array: types.Array, at: types.Integer) -> Intrinsic:
    """Start to load `array[at]` into the cache, without waiting for it. `at` may be any number."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        address = pointer_into(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_every_level, as_data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, for_reading, into_every_level, as_data])

    return types.void(array, types.uint64), build
