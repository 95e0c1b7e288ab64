"""Random walks back from the goal, which give both the instances and what the policy learns."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import Observation
from openlm.tasks.puzzle.rules import Rules

KEPT_PER_WALK = 16  # positions; neighbours on a walk are too alike to be worth learning from
_VALUE_LOSS = 4.8  # for an error of one whole walk's length


@dataclass(frozen=True)
class Walks:
    """Some positions that each walk passed, one from each of as many equal stretches."""

    positions: Tensor  # uint8 [rows, kept, places]
    moves: Tensor  # int64 [rows, kept]: the move that leads back along the walk
    distances: Tensor  # int64 [rows, kept]: from the goal, along the walk
    length: int


def walk(rules: Rules, noise: Noise, length: int) -> tuple[Tensor, Walks]:
    """The position at which each walk ends, and what it passed. No step undoes the one before."""
    positions = rules.constant("goal", noise.keys, torch.uint8).expand(len(noise.keys), -1)
    moves = torch.full_like(noise.keys, -1)
    kept = min(length, KEPT_PER_WALK)
    where_in_stretch = noise.fork("kept").uniform(kept)
    passed = []
    for stretch in range(kept):
        first, end = stretch * length // kept, (stretch + 1) * length // kept
        chosen = first + (where_in_stretch[:, stretch] * (end - first)).long()
        kept_positions, kept_moves = positions, moves
        for step, uniform in enumerate(noise.uniform(end - first, first).unbind(1), first):
            so_far = rules.without_undoing(rules.arriving(positions), moves).cumsum(1)
            moves = (so_far <= (uniform * so_far[:, -1]).long()[:, None]).sum(1)
            positions = rules.take_back(positions, moves)
            kept_positions = torch.where((chosen == step)[:, None], positions, kept_positions)
            kept_moves = torch.where(chosen == step, moves, kept_moves)
        passed.append((kept_positions, kept_moves, chosen + 1))
    columns = [torch.stack(column, 1) for column in zip(*passed, strict=True)]
    return positions, Walks(columns[0], columns[1], columns[2], length)


@dataclass(frozen=True)
class WayBack:
    """The policy learns the move back along a walk. Any value head learns minus the distance."""

    rules: Rules
    walks: Walks

    def loss(self, policy: Policy) -> Tensor:
        positions = self.walks.positions.flatten(0, 1)
        observation = Observation(self.rules.encode(positions), self.rules.legal(positions))
        logits, _, value = observation.evaluate(policy)
        loss = cross_entropy(logits, self.walks.moves.flatten())
        if value is None:
            return loss
        error = mse_loss(value.float().flatten(), -self.walks.distances.flatten().float())
        return loss + _VALUE_LOSS * error / self.walks.length**2
