"""What the policy sees of each candidate. None of it depends on the formula's size."""

from functools import cache

import torch
from torch import Tensor

from openlm.tasks.sat.search import Candidates, State

FEATURES = 12
CAP = 255  # counts and ages are cut off here, which lets the kernel look logarithms up
LOGS = torch.log1p(torch.arange(CAP + 1, dtype=torch.float32))


@cache
def _logs(device: torch.device) -> Tensor:
    return LOGS.to(device)


def features(candidates: Candidates, state: State) -> Tensor:
    """float32 [rows, most, FEATURES]. `kernel._describe` computes the same."""
    c, logs = candidates, _logs(state.flips.device)

    def log(count: Tensor) -> Tensor:
        return logs[count.clamp(0, CAP)]

    def above_mean(x: Tensor) -> Tensor:
        return x - (x * c.available).sum(1, keepdim=True) / c.available.sum(1, keepdim=True)

    waited = torch.where(c.last_flip > 0, state.flips[:, None] - c.last_flip, CAP)
    newest = (c.last_flip * c.available).amax(1, keepdim=True)
    columns = [
        log(c.breaks) - 1,
        c.breaks == 0,
        above_mean(log(c.breaks)),
        log(c.makes - 1),
        log(waited) / 2 - 1.5,
        waited == 0,
        (c.last_flip == newest) & (newest > 0),
        above_mean(log(waited)) / 2,
        above_mean(log(c.flip_counts)),
        above_mean(log(c.broken_repairs)),
        above_mean(log(c.made_repairs)),
        log(c.broken_repairs) - log(c.made_repairs),
    ]
    return torch.stack([column.float() for column in columns], -1) * c.available[..., None]
