"""Dynamic programming as operators: stair climbing (section 5.2), and value iteration."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.core.errors import InputError, check_int
from openlm.operators.engine import FixedPoint, iterate

MAX_STAIRS = 91  # the count for 92 stairs is past 2^63


def climb_stairs(stairs: int, device: str | torch.device = "cpu") -> Tensor:
    """int64 [stairs + 1] on `device`: the ways to climb 0 to `stairs` stairs, by ones and twos."""
    check_int("stairs", stairs, 0)
    if stairs > MAX_STAIRS:
        raise InputError(
            f"the count for {stairs} stairs does not fit in 64 bits: at most {MAX_STAIRS}"
        )

    def operator(ways: Tensor) -> Tensor:
        return pad(ways[:, 1:-1] + ways[:, :-2], (2, 0), value=1)[:, : stairs + 1]

    nothing = torch.zeros(1, stairs + 1, dtype=torch.int64, device=device)
    return iterate(operator, nothing, max_steps=stairs + 2).state[0]


def value_iteration(
    transitions: Tensor,
    rewards: Tensor,
    discount: float,
    *,
    epsilon: float = 1e-6,
    max_steps: int = 10_000,
    trajectory: bool = False,
) -> FixedPoint[Tensor]:
    """The optimal values [rows, states] of a batch of Markov decision processes.

    `transitions` is [rows, states, actions, next states] and `rewards` [rows, states, actions].
    Bellman's operator contracts by `discount` in the maximum norm, so `error_bound` applies.
    `epsilon`, `max_steps` and `trajectory` go to `iterate`.
    """
    if not 0 <= discount < 1:
        raise InputError(f"discount must be at least 0 and below 1, not {discount!r}")
    if rewards.dim() != 3 or transitions.shape != (*rewards.shape, rewards.shape[1]):
        raise InputError("transitions must be [rows, S, A, S], and rewards [rows, S, A]")
    if (transitions < 0).any() or not ((transitions.sum(-1) - 1).abs() < 1e-4).all():
        raise InputError("transitions must be probabilities that sum to 1 over the next state")
    transitions = transitions.double()
    rewards = rewards.double()

    def bellman(values: Tensor) -> Tensor:
        return (rewards + discount * torch.einsum("bsan,bn->bsa", transitions, values)).amax(-1)

    start = rewards.new_zeros(rewards.shape[:2])
    return iterate(
        bellman, start, epsilon=epsilon, max_steps=max_steps, residuals=True, trajectory=trajectory
    )
