"""PAWS (Thornton, Pham, Bain and Ferreira, 2004) for two values, on the loop's state and moves.

A nogood's weight is 1 + its repairs field. Changing weights is no step: only flips are.
"""

from numpy.typing import NDArray

from openlm.core.compiling import (
    Int32s,
    Ints,
    Kernel,
    inlined,
    random_below,
    random_uniform,
    u32,
)
from openlm.kernels.nogoods.indexed import Arrays
from openlm.kernels.nogoods.layout import (
    BEST,
    BEST_STEP,
    MOST_REPAIRS,
    RAISES,
    REPAIR_SHIFT,
    ROUNDS,
    STEPS,
    VIOLATED,
    WEIGHTED,
    KernelPolicy,
    SearchStates,
    Tape,
)
from openlm.kernels.nogoods.scratch import Scratch
from openlm.kernels.nogoods.state import (
    COUNT,
    Search,
    add_repairs,
    begin_if_new,
    move,
    nth_violated,
    repairs_of,
    search_of,
)

_PATIENCE = 1000  # rounds without a flip, after which the best is made, whatever it loses


@Kernel
def advance(
    arrays: Arrays[NDArray],
    searches: SearchStates[NDArray],
    policy: KernelPolicy[NDArray],
    tape: Tape[NDArray],
    scratch: Scratch,
    rows: Ints,
    until: int,
) -> None:
    for row in rows:
        s = search_of(arrays, searches, policy.level_starts, row)
        own = searches.counters[row]
        begin_if_new(s, own)
        waited = 0
        while own[VIOLATED] and own[STEPS] < min(until, searches.limits[row]):
            own[ROUNDS] += 1
            old, loss = _best_flip(s, own[VIOLATED], searches.pick_keys[row] + own[ROUNDS])
            flat = (
                loss == 0 and random_uniform(searches.choice_keys[row], own[ROUNDS]) < policy.flat
            )
            if loss < 0 or flat or waited == _PATIENCE:
                own[STEPS] = own[STEPS] + 1
                waited = 0
                own[VIOLATED] += move(
                    s, scratch.changed, old, u32(old ^ 1), own[STEPS], own[BEST_STEP], False
                )
                if own[VIOLATED] < own[BEST]:
                    own[BEST], own[BEST_STEP] = own[VIOLATED], own[STEPS]
                continue
            waited = waited + 1
            own[RAISES] = own[RAISES] + 1
            own[WEIGHTED] = _raise(s, own[VIOLATED], searches.weighted[row], own[WEIGHTED])
            if own[RAISES] % policy.max_inc == 0:
                own[WEIGHTED] = _decay(s, searches.weighted[row], own[WEIGHTED])


@inlined
def _weight(break_make: int) -> int:
    return (break_make & COUNT) + (break_make >> REPAIR_SHIFT)


@inlined
def _best_flip(s: Search, violated: int, key: int) -> tuple[int, int]:
    """Ties are drawn uniformly, and a variable is in the draw once for each of its nogoods."""
    best = u32(0)
    least = 2**62
    ties = 0
    for rank in range(violated):
        nogood = nth_violated(s, rank)
        for at in range(s.starts[nogood], s.starts[u32(nogood + 1)]):
            old = s.literals[at]
            loss = _weight(s.break_make[u32(old ^ 1)]) - _weight(s.break_make[old])
            if loss < least:
                best = old
                least = loss
                ties = 1
            elif loss == least:
                ties += 1
                best = old if random_below(key, ties, ties) == 0 else best
    return best, least


@inlined
def _raise(s: Search, violated: int, weighted: Int32s, count: int) -> int:
    for rank in range(violated):
        nogood = nth_violated(s, rank)
        extra = repairs_of(s.states[nogood])
        if extra == 0:
            weighted[count] = nogood
            count = count + 1
        if extra < MOST_REPAIRS:
            add_repairs(s, nogood, 1)
    return count


@inlined
def _decay(s: Search, weighted: Int32s, count: int) -> int:
    kept = 0
    for nogood in weighted[:count]:
        add_repairs(s, u32(nogood), -1)
        weighted[kept] = nogood
        kept += repairs_of(s.states[nogood]) > 0
    return kept
