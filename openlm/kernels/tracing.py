"""Whole-number arithmetic that is written once in Python, and then runs as tensors, Numba and C++.

A function is traced by calling it on `Expression`s, which record what is done to them as text.
That text is valid both as Python and as C++, given `i64` and a few functions. Sums and
products are functions so that they can wrap round: a compiler may assume that `a * b` never does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral
from typing import NoReturn

_LARGEST_CONSTANT = 2**62
_LONGEST_TEXT = 10_000  # characters of one feature
_DEEPEST = 150  # brackets; Python's parser takes 200, and a table's index adds some


def _combining(template: str) -> Callable[["Expression", "Expression | int"], "Expression"]:
    """An operator's method. In `template`, {0} is the expression and {1} the other operand."""

    def method(self: "Expression", other: "Expression | int") -> "Expression":
        other = as_expression(other)
        return Expression(template.format(self.text, other.text), self.reads | other.reads)

    return method


@dataclass(frozen=True, eq=False)
class Expression:
    """An int64 value, of which `text` is the formula and `reads` are the names that it uses.

    A comparison gives 0 or 1, so `&`, `|` and `*` take the place of `and`, `or` and `if`.
    """

    text: str
    reads: frozenset[str] = frozenset()

    __add__ = __radd__ = _combining("add({0}, {1})")
    __mul__ = __rmul__ = _combining("multiply({0}, {1})")
    __and__ = __rand__ = _combining("({0} & {1})")
    __or__ = __ror__ = _combining("({0} | {1})")
    __xor__ = __rxor__ = _combining("({0} ^ {1})")
    __sub__ = _combining("subtract({0}, {1})")
    __rsub__ = _combining("subtract({1}, {0})")
    __floordiv__ = _combining("floor_divide({0}, {1})")
    __rfloordiv__ = _combining("floor_divide({1}, {0})")
    __mod__ = _combining("subtract({0}, multiply(floor_divide({0}, {1}), {1}))")
    __rmod__ = _combining("subtract({1}, multiply(floor_divide({1}, {0}), {0}))")
    __lt__ = _combining("i64({0} < {1})")
    __le__ = _combining("i64({0} <= {1})")
    __gt__ = _combining("i64({0} > {1})")
    __ge__ = _combining("i64({0} >= {1})")
    __eq__ = _combining("i64({0} == {1})")  # type: ignore[assignment]
    __ne__ = _combining("i64({0} != {1})")  # type: ignore[assignment]
    at_least = _combining("maximum({0}, {1})")
    at_most = _combining("minimum({0}, {1})")

    def __neg__(self) -> "Expression":
        return 0 - self

    def __abs__(self) -> "Expression":
        return self.at_least(-self)

    def bit_length(self) -> "Expression":
        """As for an int: 0 for 0, 1 for 1, 2 for 2 and 3, and so on."""
        return Expression(f"bit_length({self.text})", self.reads)

    def log2_eighths(self) -> "Expression":
        """8 log2 |x|, rounded down and linear between powers of two. It is 0 for 0."""
        return Expression(f"log2_eighths({self.text})", self.reads)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "it branches on a move: use &, | and * for and, or and if, "
            "and x.at_most(y) and x.at_least(y) for min and max"
        )


def as_expression(value: object) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, Integral) and abs(int(value)) <= _LARGEST_CONSTANT:
        return Expression(f"i64({int(value)})")
    raise TypeError(f"it uses {value!r}, and only whole numbers up to 2^62 are allowed")


def check_size(expression: Expression) -> None:
    depth = max(accumulate((letter == "(") - (letter == ")") for letter in expression.text))
    if len(expression.text) > _LONGEST_TEXT or depth > _DEEPEST:
        raise TypeError(
            f"written out, it may be {_LONGEST_TEXT:,} characters long and {_DEEPEST} operations "
            f"deep, and it is {len(expression.text):,} and {depth:,}"
        )
