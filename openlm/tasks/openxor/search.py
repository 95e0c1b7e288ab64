"""OpenXOR's search as an operator on the fixed-point engine (section 5.4).

The operator extends every partial sequence by both operators, and drops those that violate a
constraint. Sequences that reach the same accumulator have the same future, so one of them is
enough, and the frontier never holds more than 2^word_bits: the search is not exponential.
"""

import torch
from torch import Tensor

from openlm.operators import iterate
from openlm.tasks.openxor.instances import Answers, Instances

Frontier = tuple[Tensor, Tensor]  # int64 [rows]: the position; bool [rows, values]: accumulators


def frontier_search(instances: Instances) -> Answers:
    """A solution of every satisfiable instance, and no attempt at the others."""
    values = torch.arange(2**instances.word_bits, device=instances.device)

    def extend(frontier: Frontier) -> Frontier:
        position, alive = frontier
        word = instances.bits.gather(1, position.clamp(max=instances.width - 1)[:, None])
        due = instances.positions == position[:, None] + 1
        violates = (due[..., None] & (instances.values[..., None] != values)).any(1)
        extended = (alive | alive.gather(1, values ^ word)) & ~violates
        goes_on = (position < instances.lengths) & alive.any(1)
        return position + goes_on, torch.where(goes_on[:, None], extended, alive)

    start = torch.zeros_like(instances.lengths).long(), (values == 0).expand(len(instances), -1)
    result = iterate(extend, start, max_steps=instances.width + 1, trajectory=True)
    frontiers = [alive for _, alive in result.trajectory or []]

    # Walk back from the target: XOR was needed where the accumulator was not there already.
    ops = torch.zeros_like(instances.bits)
    accumulator = instances.targets[:, None].long()
    for index in reversed(range(min(instances.width, len(frontiers) - 1))):
        needed = ~frontiers[index].gather(1, accumulator) & (index < instances.lengths[:, None])
        ops[:, index] = needed[:, 0]
        accumulator = accumulator ^ (instances.bits[:, index, None] * needed)
    return Answers(ops, attempted=result.state[1].any(1))
