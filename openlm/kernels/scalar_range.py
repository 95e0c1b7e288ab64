"""`scalar_range(begin, end)`: an unsigned `range` for a loop that is usually short.

LLVM would unroll and vectorise a `range` into several loops, each with a branch to mispredict. It
cannot count these iterations, so it leaves the loop as it is. That saves a third of the time.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.imputils import RefType, _IternextResult, iternext_impl
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from openlm.core.compiling import Intrinsic


class _ScalarRange(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("scalar_range", types.uint64)


@register_model(_ScalarRange)
class _Model(models.StructModel):
    def __init__(self, manager: DataModelManager, kind: _ScalarRange) -> None:
        members = [("at", types.EphemeralPointer(types.uint64)), ("end", types.uint64)]
        super().__init__(manager, kind, members)


@intrinsic
def scalar_range(typing_context: object, begin: types.Integer, end: types.Integer) -> Intrinsic:
    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        iterator = context.make_helper(builder, signature.return_type)
        iterator.at = cgutils.alloca_once_value(builder, args[0])
        iterator.end = args[1]
        return iterator._getvalue()

    return _ScalarRange()(types.uint64, types.uint64), build


@lower_builtin("iternext", _ScalarRange)
@iternext_impl(RefType.UNTRACKED)
def _next(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: list[ir.Value],
    result: _IternextResult,
) -> None:
    iterator = context.make_helper(builder, signature.args[0], args[0])
    at = builder.load(iterator.at)
    result.set_valid(builder.icmp_unsigned("<", at, iterator.end))
    result.yield_(at)
    # An empty piece of assembly hides that the next number is this one plus 1.
    hidden = builder.asm(ir.FunctionType(at.type, [at.type]), "", "=r,0", [at], False)
    builder.store(builder.add(hidden, at.type(1)), iterator.at)
