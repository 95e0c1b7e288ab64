"""What both kernels work on: the state of a wave of searches, and whatever chooses their moves.

A nogood's state is one int64. From the lowest bit: 20 bits count its literals that do not hold, 16
count its repairs, and 28 hold the sum of those literals, which names the literal if it is alone.
*Repairs* are a clause weight: 1 more each time that a move satisfies the nogood, and halved at
intervals.

`break_make` counts, for each literal, the nogoods in which all other literals hold. That is the
break count of a literal that does not hold, and the make count of one that does. The sum of those
nogoods' repairs is packed above it, from bit 20.

The violated nogoods are a bit set under a tree of running counts, so that the r-th is found in the
order of the problem, as the reference finds it.
"""

from enum import IntEnum
from typing import Generic, NamedTuple

from openlm.kernels.nogoods.indexed import ArrayT, IndexedProblems

# A search's `sweep_time` gains SWEEP / (the violated nogoods) at each step. A violated nogood is
# therefore picked about once in a SWEEP, whatever the problem's size.
SWEEP = 2**24
MOST_REPAIRS = 2**16 - 1
LONG = 4  # literals; only the moves of a nogood this long have their near misses counted
CAP = 255  # counts are cut off here, which lets a kernel look logarithms up
FAN = 32  # the counts in a node of the tree
BLOCK = 8  # the hidden units that are computed at once
STEPS, VIOLATED, BEST, BEST_STEP, SWEEP_TIME = range(5)
ROUNDS, RAISES, WEIGHTED = range(5, 8)  # PAWS's
LAST_MOVE, MOVED_AT, MOVE_COUNT, KEPT = range(4)
LEFT_AT, HELD = range(2)
REPAIR_SHIFT, LITERAL_SHIFT = 20, 36


class Kind(IntEnum):
    POLICY = 0
    WALKSAT = 1
    POLYNOMIAL = 2  # these two are probSAT's
    EXPONENTIAL = 3
    NOVELTY = 4
    METROPOLIS = 5
    PAWS = 6  # it looks at every violated nogood, so it is in the CPU kernel alone


class SearchStates(NamedTuple, Generic[ArrayT]):
    """All have rows first."""

    problem: ArrayT
    network: ArrayT
    limits: ArrayT
    progress_steps: ArrayT
    choice_keys: ArrayT
    pick_keys: ArrayT
    tape_offsets: ArrayT
    counters: ArrayT  # STEPS and the rest; -1 steps ask for a fresh start
    value: ArrayT  # int16 [rows, variables]
    history: ArrayT  # [rows, variables, 4]. KEPT is its value at BEST_STEP, if it has moved since
    times: ArrayT  # [rows, literals, 2]
    break_make: (
        ArrayT  # [rows, literals + 1]: the last takes the additions that a branch would skip
    )
    states: ArrayT  # [rows, nogoods]
    bit_set: ArrayT
    tree: ArrayT  # int32: in each node, the violated nogoods before each child
    weighted: ArrayT  # int32: PAWS's list of the nogoods whose weight is above 1


class KernelPolicy(NamedTuple, Generic[ArrayT]):
    """What chooses the moves, a network or a rule, in the form that a kernel reads."""

    kind: int
    feature_count: int
    stay: int
    picks: int
    by_count: ArrayT  # float32: `KernelWeights.logs`, or `Rule.table`
    packed_weights: ArrayT  # `KernelWeights.tables`
    hidden: ArrayT
    level_starts: ArrayT  # int64: where each level of the tree begins, from the lowest
    hints: ArrayT  # int32: each literal's, or none if no feature reads them
    noise: float = 0.0  # these four are those of `Rule`
    walk: float = 0.0
    max_inc: int = 0
    flat: float = 0.0


class Tape(NamedTuple, Generic[ArrayT]):
    """Where each decision is written, for training. Empty tensors record nothing."""

    features: ArrayT  # float32 [decisions, choices, features]; for a table, the entry's number
    sizes: ArrayT  # int64 [decisions]: the choices that there were
    chosen: ArrayT


def level_starts(indexed: IndexedProblems) -> list[int]:
    """The last entry is the size of the tree."""
    starts = [0]
    entries = -(-indexed.most_nogoods // 64)
    while len(starts) == 1 or entries > 1:
        entries = -(-entries // FAN)
        starts.append(starts[-1] + entries * FAN)
    return starts


def bytes_per_search(indexed: IndexedProblems) -> int:
    return (
        13 * indexed.most_nogoods + 24 * indexed.most_literals + 64 * indexed.most_variables + 512
    )


def state_arrays(indexed: IndexedProblems, kind: int) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape of one row and the type, for those of `SearchStates` that begin as zeros."""
    return {
        "history": ((indexed.most_variables, 4), "int64"),
        "times": ((indexed.most_literals, 2), "int64"),
        "break_make": ((indexed.most_literals + 1,), "int64"),
        "states": ((indexed.most_nogoods,), "int64"),
        "bit_set": ((-(-indexed.most_nogoods // 64),), "int64"),
        "tree": ((level_starts(indexed)[-1],), "int32"),
        "weighted": ((indexed.most_nogoods if kind == Kind.PAWS else 0,), "int32"),
    }
