"""Beam search (section 4.3), over a whole batch."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.settings import Setting, check_settings
from openlm.tasks.openxor.baselines import OpenXORSolver, logits_function
from openlm.tasks.openxor.instances import Answers, Instances
from openlm.tasks.openxor.task import OpenXOR

_HISTORY = 2**26  # back-pointers kept at once


@dataclass
class Beam(OpenXORSolver):
    """Extend each of `width` sequences both ways, drop violators, and keep the best `width`.

    Guided, the best are the likeliest under the policy; unguided, they are drawn at random.
    Sequences with equal accumulators are not merged, as the paper's are not: merging would make a
    width of 2 an exact solver. If the beam dies out, the search gives up.
    """

    width: Annotated[int, Setting("The sequences that are kept.", low=1, high=2**14)] = 100
    guided: Annotated[bool, Setting("Whether the policy at ckpt_path ranks them.")] = False

    @property
    def makes_rollouts(self) -> bool:
        return False

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    @property
    def uses_policy(self) -> bool:
        return self.guided

    def solve(self, context: Context[OpenXOR], batch: Batch[Instances]) -> Answers:
        instances = batch.instances
        parts = []
        at_once = max(1, _HISTORY // (instances.width * self.width))
        for rows in torch.arange(len(instances), device=instances.device).split(at_once):
            some = context.task.select(instances, rows)
            parts.append(self._search(context, some, batch.noise.select(rows)))
            context.advance(len(rows))
        return Answers(*map(torch.cat, zip(*parts, strict=True)))

    def _search(
        self, context: Context[OpenXOR], instances: Instances, noise: Noise
    ) -> tuple[Tensor, Tensor]:
        rows = len(instances)
        width = self.width
        accumulators = instances.bits.new_zeros(rows, width)
        scores = torch.full((rows, width), -math.inf, device=instances.device)
        scores[:, 0] = 0
        # Candidate c is sequence c % width, followed by operator c // width.
        history = instances.bits.new_empty(instances.width, rows, width, dtype=torch.int16)
        lowest, highest = _allowed(instances)
        policy = logits_function(context) if self.guided else None
        for index in range(instances.width):
            if policy is not None:
                gains = self._log_probabilities(context, policy, instances, index, accumulators)
                candidates = (scores[:, None] + gains.transpose(1, 2)).flatten(1)
            else:
                draws = noise.uniform(2 * width, 2 * width * index)
                candidates = draws.masked_fill_(scores.isinf().repeat(1, 2), -math.inf)
            after = torch.cat([accumulators, accumulators ^ instances.bits[:, index, None]], 1)
            violates = (after < lowest[:, index, None]) | (after > highest[:, index, None])
            violates[:, width:] |= (index >= instances.lengths)[:, None]  # only NOP past the end
            scores, kept = candidates.masked_fill_(violates, -math.inf).topk(width, sorted=False)
            accumulators = after.gather(1, kept)
            history[index] = kept

        ops = torch.empty_like(instances.bits)
        (best, slot) = scores.max(1, keepdim=True)
        for index in reversed(range(instances.width)):
            candidate = history[index].gather(1, slot).long()
            ops[:, index] = candidate[:, 0] // width
            slot = candidate % width
        return instances.trim(ops), best[:, 0].isfinite()

    def _log_probabilities(
        self,
        context: Context[OpenXOR],
        policy: Policy,
        instances: Instances,
        index: int,
        accumulators: Tensor,
    ) -> Tensor:
        """[rows, width, 2]. The network runs once per accumulator value, where those are fewer."""
        task = context.task
        observer = task.observer
        values = 2**instances.word_bits
        shared = values < self.width
        asked = torch.arange(values, device=instances.device).byte() if shared else accumulators
        column = torch.full((len(instances), 1), index, device=instances.device)
        gains = policy(observer.features(observer.look_at_columns(instances, column, asked)))
        gains = gains.log_softmax(-1) * (column < instances.lengths[:, None])[..., None]
        return (
            gains.gather(1, accumulators.long()[..., None].expand(-1, -1, 2)) if shared else gains
        )


def _allowed(instances: Instances) -> tuple[Tensor, Tensor]:
    """uint8 [rows, width]: the bounds on the accumulator after each operator.

    They meet at a constraint, and cross where two constraints contradict each other.
    """
    index = instances.positions.long() - 1
    free = torch.zeros_like(instances.bits)
    lowest = free.scatter_reduce(1, index, instances.values, "amax")
    return lowest, (~free).scatter_reduce(1, index, instances.values, "amin")
