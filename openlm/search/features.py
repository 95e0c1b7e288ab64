"""What the policy sees of each choice. None of it depends on the problem's size.

A policy sees the first 12 features, or all 24. Both kernels compute the same numbers.
"""

from functools import cache

import torch
from torch import Tensor

from openlm.search.reference import TICK, Moves, State, variables_of

FEW, ALL = 12, 24
CAP = 255  # counts are cut off here, which lets a kernel look logarithms up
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
    logs, real, variable = logs_on(state.steps.device), moves.real, variables_of(state, state.old)
    number = real.sum(1, keepdim=True).clamp(min=1)

    def log(counts: Tensor) -> Tensor:
        return logs[counts.clamp(0, CAP)]

    def above_mean(x: Tensor) -> Tensor:
        return x - (x * real).sum(1, keepdim=True) / number

    waited = torch.where(moves.last_move > 0, state.steps[:, None] - moves.last_move, CAP)
    columns = [
        log(moves.breaks) - 1,
        moves.breaks == 0,
        above_mean(log(moves.breaks)),
        log(moves.makes - 1),
        log(waited) / 2 - 1.5,
        waited == 0,
        moves.last_move == moves.last_move.amax(1, keepdim=True).clamp(min=1),
        above_mean(log(waited)) / 2,
        above_mean(log(state.move_counts.gather(1, variable))),
        above_mean(log(moves.broken_repairs)),
        above_mean(log(moves.made_repairs)),
        log(moves.broken_repairs) - log(moves.made_repairs),
    ]
    if count == FEW:
        return torch.stack([column.float() for column in columns], -1) * real[..., None]

    old, new, loss = state.old.clamp(min=0), state.new.clamp(min=0), moves.breaks - moves.makes
    occurrences = moves.old_occurrences.clamp(min=1)
    age = state.clock[:, None] - state.moved_at.gather(1, variable)
    away = state.clock[:, None] - state.left_at.gather(1, new)
    held_new, held_old = state.held.gather(1, new), state.held.gather(1, old) + age
    columns += [
        loss.clamp(-8, 8) / 2,
        loss / occurrences.sqrt(),
        rough_log2(age // (TICK // 16) + 1) / 4 - 1.5,
        rough_log2(away // (TICK // 16) + 1) / 4 - 1.5,
        rough_log2(moves.new_occurrences + 1) - rough_log2(occurrences + 1),
        (rough_log2(held_new + 4 * TICK) - rough_log2(held_old + 4 * TICK)) / 4,
        state.long * (rough_log2(moves.near_makes + 1) - rough_log2(moves.near_breaks + 1)),
        state.long * (rough_log2(moves.near_makes + 1) - rough_log2(occurrences + 1) + 2),
        rough_log2(occurrences) / 2 - 1.5,
    ]
    progress = (2 * state.steps / state.horizons.clamp(min=1) - 1) * (state.horizons > 0)
    shared = [moves.available & ~real, progress[:, None], rough_log2(number) / 2 - 1]
    columns = [column * real for column in columns] + [
        column * moves.available for column in shared
    ]
    return torch.stack([column.float() for column in columns], -1)
