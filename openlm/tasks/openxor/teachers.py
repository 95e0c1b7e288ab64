"""Training examples: what the two teachers say, and what a rollout did.

Where the observations are fewer than the states, examples are merged by counting how often each
(observation, operator) occurs. The loss is the same, and the network runs once per observation.
"""

import numpy as np
import torch
from torch import Tensor

from openlm.core.observation import Examples, Observation
from openlm.cuda.paths import on_host
from openlm.tasks.openxor import cpu
from openlm.tasks.openxor.exact import find_pivots, solve_exactly
from openlm.tasks.openxor.instances import Instances, previous
from openlm.tasks.openxor.observation import Observer
from openlm.tasks.openxor.transitions import trace


def reachable(observer: Observer, instances: Instances, count: bool | None = None) -> Examples:
    """For every accumulator value, the operators after which the next constraint can be reached.

    With 1-bit words, only the last 1 in the *stretch* between two constraints forces a choice: XOR
    is right exactly when the accumulator differs from the required value. That position is the
    *pivot*. The loss is minus the log of the right set's probability. Elsewhere the set is both
    operators (loss 0) or neither (nothing to teach), so only pivots are listed, and the mean is
    over them.

    Wider words have several pivots. At each, the accumulators that can still succeed are the
    required value XOR any subset of it and the pivots after it, and XOR is right exactly when it is
    in the subset.
    """
    # With 1-bit words a stretch has one pivot, which is listed for both accumulator values.
    counts_bits = instances.word_bits == 1 and _should_aggregate(
        observer, 2 * instances.values.numel(), count
    )
    if counts_bits and cpu.load_if_worthwhile(instances.bits):
        from openlm.tasks.openxor.cpu import teacher

        return _from_table(observer, teacher.forced_choices(observer, instances))
    accumulators = instances.values[..., None]
    parts = []
    for pivot in find_pivots(instances):
        word = pivot.word[..., None]
        accumulators = torch.cat([accumulators, accumulators ^ word], -1)
        subsets = torch.arange(accumulators.shape[-1], device=instances.device)
        ops = subsets // (len(subsets) // 2)
        parts.append(torch.broadcast_tensors(pivot.index[..., None], accumulators, ops, word != 0))
    index, accumulators, ops, forced = (torch.cat(part, -1) for part in zip(*parts, strict=True))
    row = torch.arange(len(instances), device=instances.device)[:, None, None]
    stretch = torch.arange(index.shape[1], device=instances.device)[:, None]
    facts = observer.look(instances, row, index, stretch, accumulators)
    weights = forced / forced.sum().clamp(min=1)
    if _should_aggregate(observer, ops.numel(), count):
        return _counted(observer, observer.code(facts), ops, weights)
    return _listed(observer.features(facts), ops, weights)


def backtracking(observer: Observer, instances: Instances, count: bool | None = None) -> Examples:
    """The paper's teacher: the one solution that Algorithm 3 finds, followed step by step."""
    solution = solve_exactly(instances)
    states = (instances.lengths * solution.satisfiable).sum().clamp(min=1)
    weights = instances.inside() * (solution.satisfiable / states)[:, None]
    return along(observer, instances, solution.ops, weights, count)


def along(
    observer: Observer,
    instances: Instances,
    ops: Tensor,
    weights: Tensor,
    count: bool | None = None,
) -> Examples:
    """The states that `ops` passes through, each with its operator. All are [rows, width]."""
    accumulators = previous(trace(instances.bits, ops))
    if _should_aggregate(observer, ops.numel(), count):
        stride = observer.table_size >> observer.word_bits
        return _counted(
            observer, observer.codes(instances).add_(accumulators, alpha=stride), ops, weights
        )
    index = torch.arange(instances.width, device=ops.device).expand_as(ops)
    facts = observer.look_at_columns(instances, index, accumulators)
    return _listed(observer.features(facts), ops, weights)


def _should_aggregate(observer: Observer, states: int, override: bool | None) -> bool:
    """Whether to sum the labels by observation, which pays if the table is the smaller."""
    if override is not None:
        return override
    return observer.tabulable and observer.table_size <= states


def _counted(observer: Observer, codes: Tensor, ops: Tensor, weights: Tensor) -> Examples:
    # Summed in float64: a float32 total would drop the small weights of a large batch.
    totals = torch.zeros(2 * observer.table_size, dtype=torch.float64, device=codes.device)
    totals.scatter_add_(0, (2 * codes + ops).long().flatten(), weights.double().flatten())
    return _from_table(observer, totals.float().view(-1, 2))


def _from_table(observer: Observer, weights: Tensor) -> Examples:
    """Examples from float32 `weights` [observations, 2].

    Most observations never force a choice. A CPU leaves out those that have no weight, which a GPU
    could not do without a stall.
    """
    features = observer.table(weights.device)
    if on_host(weights):
        weighted = torch.from_numpy(np.flatnonzero(np.logical_or(*weights.detach().numpy().T)))
        if len(weighted) > 1:  # batch normalisation needs two rows
            features = features.index_select(0, weighted)
            weights = weights.index_select(0, weighted)
    return Examples(Observation(features), weights)


def _listed(features: Tensor, ops: Tensor, weights: Tensor) -> Examples:
    by_operator = torch.stack([weights * (1 - ops), weights * ops], -1)
    return Examples(Observation(features.flatten(0, -2)), by_operator.view(-1, 2))
