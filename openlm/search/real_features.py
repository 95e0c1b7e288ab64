"""What the policy sees of each choice. None of it depends on the problem's size.

A policy sees the first 12 features, or all 24. The CPU kernel computes the same numbers.
"""

from functools import cache

import torch
from torch import Tensor

from openlm.kernels.nogoods import real_columns as column
from openlm.kernels.nogoods.layout import CAP, LONG, SWEEP
from openlm.kernels.nogoods.real_columns import NUM_BASE_FEATURES
from openlm.search.reference import Moves, State, variables_of

LOGS = torch.log1p(torch.arange(CAP + 1, dtype=torch.float32))


@cache
def logs_on(device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return LOGS.to(device)


def rough_log2(x: Tensor) -> Tensor:
    """A float's bits, read as a number: exact at powers of two, and linear between them."""
    return x.float().view(torch.int32).float() * 2.0**-23 - 127


def features(moves: Moves, state: State, count: int) -> Tensor:
    """float32 [rows, choices, count]."""
    logs = logs_on(state.steps.device)
    real = moves.real
    variable = variables_of(state, state.old)
    number = real.sum(1, keepdim=True).clamp(min=1)

    def log(counts: Tensor) -> Tensor:
        return logs[counts.clamp(0, CAP)]

    def above_mean(x: Tensor) -> Tensor:
        return x - (x * real).sum(1, keepdim=True) / number

    waited = torch.where(moves.last_move > 0, state.steps[:, None] - moves.last_move, CAP)
    latest_move = moves.last_move.amax(1, keepdim=True).clamp(min=1)
    of_moves = {
        column.BREAKS: log(moves.breaks) - 1,
        column.BREAKS_NOTHING: moves.breaks == 0,
        column.RELATIVE_BREAKS: above_mean(log(moves.breaks)),
        column.MAKES: log(moves.makes - 1),
        column.WAIT: log(waited) / 2 - 1.5,
        column.JUST_MOVED: waited == 0,
        column.MOVED_MOST_RECENTLY: moves.last_move == latest_move,
        column.RELATIVE_WAIT: above_mean(log(waited)) / 2,
        column.RELATIVE_MOVE_COUNT: above_mean(log(state.move_counts.gather(1, variable))),
        column.RELATIVE_WEIGHTED_BREAKS: above_mean(log(moves.broken_repairs)),
        column.RELATIVE_WEIGHTED_MAKES: above_mean(log(moves.made_repairs)),
        column.REPAIR_BALANCE: log(moves.broken_repairs) - log(moves.made_repairs),
    }
    if count == NUM_BASE_FEATURES:
        return _stacked(of_moves) * real[..., None]

    old = state.old.clamp(min=0)
    new = state.new.clamp(min=0)
    loss = moves.breaks - moves.makes
    occurrences = moves.old_occurrences.clamp(min=1)
    age = state.sweep_time[:, None] - state.moved_at.gather(1, variable)
    away = state.sweep_time[:, None] - state.left_at.gather(1, new)
    held_new = rough_log2(state.held.gather(1, new) + 4 * SWEEP)
    held_old = rough_log2(state.held.gather(1, old) + age + 4 * SWEEP)
    near_makes = rough_log2(moves.near_makes + 1)
    of_moves |= {
        column.LOSS: loss.clamp(-8, 8) / 2,
        column.LOSS_FOR_DEGREE: loss / occurrences.sqrt(),
        column.AGE: rough_log2(age // (SWEEP // 16) + 1) / 4 - 1.5,
        column.TIME_AWAY: rough_log2(away // (SWEEP // 16) + 1) / 4 - 1.5,
        column.POLARITY: rough_log2(moves.new_occurrences + 1) - rough_log2(occurrences + 1),
        column.HELD_TIME_BALANCE: (held_new - held_old) / 4,
        column.NEAR_BALANCE: (state.sizes >= LONG)
        * (near_makes - rough_log2(moves.near_breaks + 1)),
        column.NEAR_MAKES: (state.sizes >= LONG) * (near_makes - rough_log2(occurrences + 1) + 2),
        column.DEGREE: rough_log2(occurrences) / 2 - 1.5,
    }
    progress = (2 * state.steps / state.progress_steps.clamp(min=1) - 1) * (
        state.progress_steps > 0
    )
    of_all_choices = {
        column.IS_STAYING: moves.available & ~real,
        column.PROGRESS: progress[:, None],
        column.NUMBER_OF_MOVES: rough_log2(number) / 2 - 1,
    }
    return _stacked(
        {index: values * real for index, values in of_moves.items()}
        | {index: values * moves.available for index, values in of_all_choices.items()}
    )


def _stacked(columns: dict[int, Tensor]) -> Tensor:
    return torch.stack([columns[index].float() for index in range(len(columns))], -1)
