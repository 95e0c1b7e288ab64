"""Searches over nogoods on the CPU's cores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock, keys
from openlm.core.budget import Budget
from openlm.core.keys import Keys
from openlm.core.threads import in_parallel
from openlm.kernels.driver import SHARES_PER_THREAD, Rows, drive
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods import layout
from openlm.kernels.nogoods.indexed import (
    VALUES,
    VARIABLES,
    Arrays,
    IndexedProblems,
    SearchOptions,
    Values,
)
from openlm.kernels.nogoods.layout import (
    BEST_STEP,
    KEPT,
    LAST_MOVE,
    STEPS,
    VIOLATED,
    KernelPolicy,
    Kind,
    SearchStates,
    Tape,
)
from openlm.kernels.weights import KernelWeights

_CACHE_LINE = 64  # bytes


class Plan(NamedTuple):
    """What all the searches of a batch share."""

    indexed: IndexedProblems
    policy: KernelPolicy[NDArray]
    named: FeatureSet | None  # the policy's features, if it is a table

    @classmethod
    def of(cls, indexed: IndexedProblems, options: SearchOptions, weights: KernelWeights) -> "Plan":
        features = options.features
        named = features if isinstance(features, FeatureSet) else None
        policy = KernelPolicy(
            kind=int(Kind.POLICY),
            feature_count=features if isinstance(features, int) else 1,  # as a tape holds them
            stay=int(options.stay),
            picks=options.picks,
            by_count=weights.logs,
            packed_weights=weights.tables,
            hidden=weights.hidden,
            level_starts=np.array(layout.level_starts(indexed)[:-1], np.int64),
            hints=indexed.hints if named and named.reads_any("hint") else np.zeros(0, np.int32),
        )
        return cls(indexed, policy, named)

    def blank_tape(self, decisions: int) -> Tape[NDArray]:
        choices = self.policy.picks * self.indexed.most_moves + self.policy.stay
        features = np.zeros((decisions, choices, self.policy.feature_count), np.float32)
        return Tape(features, np.zeros(decisions, np.int64), np.zeros(decisions, np.int64))


def row_settings(options: SearchOptions, problem: Rows, row_keys: Keys) -> dict[str, NDArray]:
    """The fields of `SearchStates` that say what each row is to do. It has the first network."""
    counters = np.zeros((len(problem), 8), np.int64)
    counters[:, STEPS] = -1
    return {
        "problem": problem,
        "network": np.zeros_like(problem),
        "limits": np.array(options.limits, np.int64)[problem],
        "progress_steps": np.array(options.progress_steps, np.int64)[problem],
        "choice_keys": row_keys,
        "pick_keys": keys.fork(keys.fork(row_keys, "task"), "clause"),
        "tape_offsets": np.zeros_like(problem),
        "counters": counters,
    }


def begin(plan: Plan, settings: dict[str, NDArray]) -> SearchStates[NDArray]:
    """From the random values that the reference starts with."""
    own = plan.indexed.arrays.table[settings["problem"]]
    value_keys = keys.fork(keys.fork(settings["choice_keys"], "task"), "assignment")
    high = keys.words(value_keys, plan.indexed.most_variables) >> 32 & 0xFFFFFFFF
    is_inside = np.arange(high.shape[1]) < own[:, VARIABLES, None]
    value = (high * own[:, VALUES, None] >> 32).astype(np.int16) * is_inside
    shapes = layout.state_arrays(plan.indexed, plan.policy.kind)
    zeros = {name: _aligned((len(own), *shape), dtype) for name, (shape, dtype) in shapes.items()}
    return SearchStates(**settings, value=value, **zeros)


def _aligned(shape: tuple[int, ...], dtype: str) -> NDArray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


def run(
    plan: Plan,
    states: SearchStates[NDArray],
    tape: Tape[NDArray],
    budget: Budget | None,
    made: int = 0,
) -> None:
    """Take the searches to their end, from the number of steps that they have `made`."""
    with clock.untimed():  # Numba is slow to import
        from openlm.kernels.nogoods import loop, paws, table_loop
        from openlm.kernels.nogoods.scratch import Scratch

    indexed, policy, named = plan
    kernel = paws.advance if policy.kind == Kind.PAWS else loop.advance
    if named is not None:
        kernel = table_loop.kernel_for(named)
    table, *lists = indexed.arrays
    given = Arrays(table, *(one.view(np.uint32) for one in lists)), states, policy, tape
    sizes = policy.picks * indexed.most_moves + 1, policy.hidden.shape[-1], indexed.most_occurrences

    def advance(rows: Rows, until: int) -> tuple[Rows, bool]:
        def work(first: int, last: int) -> None:
            kernel(*given, Scratch.of(*sizes), rows[first:last], until)

        in_parallel(work, len(rows), SHARES_PER_THREAD)
        return status_of(states.counters, states.limits, rows)

    rows = np.arange(len(states.problem))
    kernel.prepare(*given, Scratch.of(*sizes), rows, made)
    drive(advance, rows, indexed.first_slice(len(rows)), budget, made)


def status_of(counters: NDArray, limits: NDArray, rows: Rows) -> tuple[Rows, bool]:
    """The rows that go on, and whether any is solved."""
    unsolved = counters[rows, VIOLATED] > 0
    return rows[unsolved & (counters[rows, STEPS] < limits[rows])], not unsolved.all()


def best_values(states: SearchStates[NDArray]) -> Values:
    moved_since = states.history[..., LAST_MOVE] > states.counters[:, BEST_STEP, None]
    return np.where(moved_since, states.history[..., KEPT].astype(np.int16), states.value)
