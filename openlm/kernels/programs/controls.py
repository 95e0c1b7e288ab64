"""The search's own settings, which a network gives beside its logits and so learns with them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# A step offers moves that repair violated hard rows, or moves that lower the cost. Until there is
# a first solution it only repairs, in a manner of its own.
FIRST_REPAIR, REPAIR, LOWER_COST = range(3)

UNIT = 256  # the measure of violating a hard row by one typical coefficient, at a weight of 1
FIRST_WEIGHT = 2**10  # of each hard row
# Weights grow ever faster, which makes old raises fade. Past this, all are scaled down again.
HEAVY_WEIGHT = 2**24
SCALE_DOWN_BITS = 10
MOST_WEIGHT = 2**38
TYPICAL_OVER = 512  # moves, over which the typical change of the cost is averaged
# Until there is a first solution, the cost counts half as much whenever the search has made as many
# steps as there are variables and hard rows.
MOST_HALVINGS = 50
# A policy may give a move no chance at all, and then circle for ever. So the last few steps of each
# period flip any variable. A period has this many steps for each variable and hard row.
KICK_PERIOD = 16
KICK_FLIPS = 8
MOST_SAMPLE = 256
MOST_PICKS = 16
PLACE_BITS = 20  # of a place in a long clause, as a share of its length; the cube fits 63 bits
DRAWS_PER_STEP = 512  # random numbers: two choices, and up to two for each pick or sampled move


class Controls(NamedTuple):
    """A pair holds the setting before the first solution, and after it."""

    first_picks: int  # violated hard rows that offer moves in one step, before the first solution
    # After it, one row does, and one more for each so many that are violated. More moves on offer
    # make a greedier step, which keeps the search from drifting away from the solutions.
    rows_per_pick: int
    sample: tuple[int, int]  # the most moves that each of them offers
    raise_anyway: tuple[float, float]  # the chance to raise their weights though the move gains
    cost_sample: int  # violated soft rows that each offer a move to lower the cost
    cost_while_cheaper: float  # the chance of such a step while infeasible and below the best cost
    cost_while_dearer: float  # and while not below it
    first_raise: float  # as a share of the first weight
    growth: float  # of the raise, over as many raises as there are hard rows
    crowd: float  # a raise counts once for each violated hard row, up to this many
    threshold: int  # the part of `UNIT` that any violation counts, however small
    price: int  # what a change of the cost counts in a move's net gain, in 256ths


NUM_CONTROLS = 14


def controls_from(outputs: Sequence[float]) -> Controls:
    """Outputs of 0 give hand-made values, and a change of 1 is a large one."""
    numbers = (min(8.0, max(-8.0, output)) for output in outputs)

    def factor(power: float = 1) -> float:
        return 2 ** (power * next(numbers))

    def count(usual: float, least: int, most: int) -> int:
        return min(most, max(least, round(usual * factor())))

    def chance(usual_log_odds: float) -> float:
        return 1 / (1 + math.exp(-usual_log_odds - 2 * next(numbers)))

    return Controls(
        first_picks=count(3, 1, MOST_PICKS),
        rows_per_pick=count(4, 1, 256),
        sample=(count(32, 2, MOST_SAMPLE), count(48, 2, MOST_SAMPLE)),
        raise_anyway=(chance(-1), chance(2)),
        cost_sample=count(48, 2, MOST_SAMPLE),
        cost_while_cheaper=chance(-6),
        cost_while_dearer=chance(2),
        first_raise=factor(2) / 16,
        growth=min(64.0, factor(2) / 32),
        crowd=4 * factor(),
        threshold=int(UNIT * chance(-3)),
        price=round(256 * factor()),
    )
