"""Features by name: small whole numbers, so that a policy over them is a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

from openlm.core.errors import InputError, check_int
from openlm.kernels.tracing import Expression, as_expression, check_size

MOST_ENTRIES = 2**20  # of a table, which then takes 4 MB
TIME_STEPS = 16  # `age` and `time_away` count in this many parts of a sweep
PROGRESS_STEPS = 256


@dataclass(frozen=True)
class Move:
    """What a feature may read of a move, which gives one variable another value.

    A *sweep* is the time in which a violated nogood is picked about once. Every move has
    `old_value`, `new_value`, `best_value` and `degree`. The attributes from `gain` on belong to
    binary programs, and the others to searches of nogoods. An attribute is the raw number, and not
    the level of the feature that has its name.

    Attributes:
        breaks: The nogoods that the move would violate.
        makes: The violations that it would end, which include the one that was picked.
        broken_repairs: How often the nogoods that it would violate were repaired lately.
        made_repairs: The same, for the violations that it would end.
        old_value: The variable's value now.
        new_value: Its value after the move.
        best_value: Its value in the best assignment so far.
        degree: The nogoods in which the variable occurs with its present value.
        hint: The number that `Nogoods.hints` gives for the variable and its new value.
        age: The time since the variable last moved, in sixteenths of a sweep.
        time_away: The time since it last had the new value, in sixteenths of a sweep.
        progress: The share of its limit that the search has used, from 0 to 255. It is 0 unless
            the task sets `sees_progress`.
        nogood_size: The number of literals in the nogood that was picked.
        values: The number of values that a variable of this problem has.
        gain: By how much it would lower the weighted violation of the hard rows. Repairing a clause
            of the mean weight gains 256.
        cost_change: By how much it would make the cost worse. The recent moves' mean is 256.
            It fades while the search finds no first solution.
        net_gain: 4 times what is left of `gain` after `cost_change`, at a price that is learned.
        beats_best: 1 if the cost would then be better than that of the best solution so far.
        idle_steps: The steps that have been made since the variable last moved.
        phase: 0 for a repair before the first solution, 1 after it, and 2 to lower the cost.
    """

    breaks: Expression
    makes: Expression
    broken_repairs: Expression
    made_repairs: Expression
    old_value: Expression
    new_value: Expression
    best_value: Expression
    degree: Expression
    hint: Expression
    age: Expression
    time_away: Expression
    progress: Expression
    nogood_size: Expression
    values: Expression
    gain: Expression
    cost_change: Expression
    net_gain: Expression
    beats_best: Expression
    idle_steps: Expression
    phase: Expression


COUNTERS = tuple(one.name for one in fields(Move))
NOGOOD_COUNTERS = COUNTERS[: COUNTERS.index("gain")]
PROGRAM_COUNTERS = (
    "old_value",
    "new_value",
    "best_value",
    "degree",
    *COUNTERS[len(NOGOOD_COUNTERS) :],
)
FunctionT = TypeVar("FunctionT", bound=Callable[[Move], Expression | int])


@dataclass(frozen=True, eq=False)
class Feature:
    """`expression` is already clipped to 0 .. `levels` - 1."""

    name: str
    levels: int
    expression: Expression
    summary: str  # the function's docstring
    module: str  # that defines it


FEATURES: dict[str, Feature] = {}


def feature(levels: int) -> Callable[[FunctionT], FunctionT]:
    """A decorator that makes a function of a `Move` a feature, which `task.features` can name.

    The function is called once, to trace it. Its result is clipped to 0 .. `levels` - 1.
    """
    check_int("a feature's levels", levels, 2, MOST_ENTRIES)

    def register(function: FunctionT) -> FunctionT:
        name = function.__name__
        earlier = FEATURES.get(name)
        if earlier is not None and earlier.module == __name__:
            raise InputError(f"{name} is a built-in feature: give yours another name")
        move = Move(*(Expression(counter, frozenset([counter])) for counter in COUNTERS))
        try:
            traced = as_expression(function(move))
            check_size(traced)
        except (AttributeError, TypeError) as error:
            raise InputError(
                f"the feature {name} cannot be compiled: {error}. A feature is arithmetic on "
                f"whole numbers, and a move has {', '.join(COUNTERS)}"
            ) from error
        clipped = traced.at_least(0).at_most(levels - 1)
        is_anothers = earlier is not None and earlier.module != function.__module__
        if earlier is not None and is_anothers and earlier.expression.text != clipped.text:
            raise InputError(
                f"{earlier.module} and {function.__module__} define different features called "
                f"{name}: rename one"
            )
        FEATURES[name] = Feature(name, levels, clipped, function.__doc__ or "", function.__module__)
        return function

    return register


def definitions_of(names: object) -> dict[str, str]:
    """The traced text of those features that are the user's. It is only ever compared."""
    known = (FEATURES.get(x) for x in names) if isinstance(names, tuple) else ()
    return {one.name: one.expression.text for one in known if one and one.module != __name__}


@dataclass(frozen=True)
class FeatureSet:
    """The features that a policy sees, and how their levels number the entries of its table.

    The first feature varies fastest. One more entry, the last, is for making no move.
    """

    features: tuple[Feature, ...]

    @classmethod
    def named(
        cls, names: tuple[str, ...], counters: tuple[str, ...] = NOGOOD_COUNTERS
    ) -> "FeatureSet":
        """`counters` are what the search knows of a move."""
        for name in names:
            if name not in FEATURES:
                raise InputError(
                    f"there is no feature {name}: import the module that defines it, as "
                    f"--import does, or choose among {', '.join(FEATURES)}"
                )
            if missing := FEATURES[name].expression.reads - set(counters):
                raise InputError(
                    f"the feature {name} reads move.{min(missing)}, but a move of this task has "
                    f"only {', '.join(counters)}"
                )
        found = cls(tuple(FEATURES[name] for name in names))
        if found.combinations > MOST_ENTRIES:
            sizes = " x ".join(f"{one.name} ({one.levels})" for one in found.features)
            raise InputError(
                f"the features {sizes} need a table of {found.combinations:,} entries, and the "
                f"limit is {MOST_ENTRIES:,}: use fewer features or fewer levels"
            )
        return found

    @property
    def combinations(self) -> int:
        """The number of entries for moves, and so the index of the entry for staying."""
        return math.prod(one.levels for one in self.features)

    @property
    def strides(self) -> list[int]:
        levels = [one.levels for one in self.features]
        return [math.prod(levels[:place]) for place in range(len(levels))]

    @cached_property
    def index(self) -> Expression:
        """A move's entry in the table."""
        terms = zip(self.features, self.strides, strict=True)
        return as_expression(sum(one.expression * stride for one, stride in terms))

    def reads_any(self, *counters: str) -> bool:
        return not self.index.reads.isdisjoint(counters)


def _half_octaves(count: Expression) -> Expression:
    """2 log2(1 + count), rounded down."""
    return ((count + 1) * (count + 1)).bit_length() - 1


@feature(levels=8)
def breaks(move: Move) -> Expression:
    """The nogoods that the move would violate."""
    return move.breaks


@feature(levels=4)
def makes(move: Move) -> Expression:
    """The violations that the move would end, besides the one that was picked."""
    return move.makes - 1


@feature(levels=16)
def net_breaks(move: Move) -> Expression:
    """By how much the move would raise the number of violated nogoods."""
    return move.breaks - move.makes


@feature(levels=4)
def net_makes(move: Move) -> Expression:
    """By how much the move would lower the number of violated nogoods."""
    return move.makes - move.breaks


@feature(levels=16)
def weighted_breaks(move: Move) -> Expression:
    """How often the nogoods that it would violate were repaired lately, in half octaves."""
    return _half_octaves(move.broken_repairs.at_most(255))


@feature(levels=16)
def weighted_makes(move: Move) -> Expression:
    """How often the violations that it would end were repaired lately, in half octaves."""
    return _half_octaves(move.made_repairs.at_most(255))


@feature(levels=8)
def age(move: Move) -> Expression:
    """The time since the variable moved: 0 below half a sweep, and 1 more for each doubling."""
    return move.age.bit_length() - 3


@feature(levels=8)
def time_away(move: Move) -> Expression:
    """The time since the variable last had the new value, on the scale of `age`."""
    return move.time_away.bit_length() - 3


@feature(levels=16)
def progress(move: Move) -> Expression:
    """The share of its limit that the search has used, if the task sets `sees_progress`."""
    return move.progress // 16


@feature(levels=8)
def log_degree(move: Move) -> Expression:
    """The bit length of the number of the variable's nogoods."""
    return move.degree.bit_length()


@feature(levels=3)
def nogood_size(move: Move) -> Expression:
    """The size of the picked nogood: 0 up to three literals, 1 for four, and 2 for more."""
    return move.nogood_size - 3


@feature(levels=4)
def log_values(move: Move) -> Expression:
    """The values that a variable has: 0 up to 3, 1 up to 5, 2 up to 9, and 3 for more."""
    return (move.values - 2).bit_length() - 1


# These are for binary programs.


def _sign(x: Expression) -> Expression:
    return x.at_least(-1).at_most(1)


@feature(levels=128)
def gain_per_cost(move: Move) -> Expression:
    """The gain divided by the change of the cost: 64 for none, then quarter octaves from 1/32."""
    eighths = move.gain.log2_eighths() - (abs(move.cost_change) + 13).log2_eighths()
    return 64 + _sign(move.gain) * (eighths // 2 + 21).at_least(1)


@feature(levels=64)
def net_gain(move: Move) -> Expression:
    """The gain less the cost's change, at a learned price: 32 for none, then quarter octaves."""
    quarter_octaves = (abs(move.net_gain) + 64).log2_eighths() // 2 - 23
    return 32 + _sign(move.net_gain) * quarter_octaves


@feature(levels=24)
def cost_change(move: Move) -> Expression:
    """The change of the cost: 12 for none, and from there in half octaves."""
    half_octaves = (abs(move.cost_change) + 64).log2_eighths() // 4 - 11
    return 12 + _sign(move.cost_change) * half_octaves


@feature(levels=8)
def idleness(move: Move) -> Expression:
    """The steps since the variable moved: 0 for none, 1 up to two, and then powers of four."""
    return ((move.idle_steps + 1).bit_length() + 1) // 2 - (move.idle_steps == 0)


@feature(levels=2)
def beats_best(move: Move) -> Expression:
    """1 if the cost would then be better than that of the best solution so far."""
    return move.beats_best


@feature(levels=2)
def lowers_cost(move: Move) -> Expression:
    """1 in a step that is meant to lower the cost, and 0 in one that repairs."""
    return move.phase == 2
