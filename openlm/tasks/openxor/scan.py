"""The fast rollout for 1-bit words, with no loop over positions.

The policy's choice is found for both accumulator values at every position, from a table where the
observations are few. Each position is then a map from {0, 1} to itself, and a scan composes them.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.core.task import Policy
from openlm.rollout.loop import choose
from openlm.tasks.openxor import blocks
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.observation import Observer
from openlm.tasks.openxor.packed import look_up, pack, scan_before, unpack

# States in one forward pass. A CPU is fastest when the activations stay in its cache.
_CPU_STATES, _GPU_STATES = 2**13, 2**20


def scan_rollout(
    observer: Observer, policy: Policy, instances: Instances, noise: Noise | None
) -> Tensor:
    """uint8 [rows, width]: the step loop's operators, sampled with `noise` or else greedy."""
    bits = pack(instances.bits)
    if observer.tabulable:
        at_zero, at_one = _from_table(observer, policy, instances, bits, noise)
    else:
        at_zero, at_one = map(pack, _from_network(observer, policy, instances, noise))
    differs = at_zero ^ at_one
    accumulators = scan_before(flip=bits & at_zero, keep=~(bits & differs))
    return instances.trim(unpack(at_zero ^ (differs & accumulators), instances.width))


def _from_table(
    observer: Observer, policy: Policy, instances: Instances, bits: Tensor, noise: Noise | None
) -> Iterable[Tensor]:
    """The packed choices with the accumulator at 0, and at 1."""
    logits = policy(observer.table(instances.device)).unflatten(0, (2, -1))
    if noise is not None:
        codes, uniform = observer.codes(instances), noise.uniform(instances.width)
        shares = logits.softmax(-1)
        nops = shares[..., 0] / shares.sum(-1)
        return (pack((look_up(nop, codes) <= uniform).view(torch.uint8)) for nop in nops)
    best = choose(logits, None).byte()
    if blocks.suit(observer.window, instances):
        table = best.view(2, 1 + observer.see_constraint, -1, 2**observer.window)
        return blocks.choices(table, instances, bits)
    both = look_up(best[0] + 2 * best[1], observer.codes(instances))
    return pack(both & 1), pack(both >> 1)


def _from_network(
    observer: Observer, policy: Policy, instances: Instances, noise: Noise | None
) -> tuple[Tensor, Tensor]:
    rows, width, device = len(instances), instances.width, instances.device
    accumulators = torch.arange(2, dtype=torch.uint8, device=device)[:, None, None]
    choices = instances.bits.new_empty(2, rows, width)
    columns = max(1, (_GPU_STATES if instances.bits.is_cuda else _CPU_STATES) // (2 * rows))
    for start in range(0, width, columns):
        stop = min(start + columns, width)
        index = torch.arange(start, stop, device=device).expand(rows, -1)
        logits = policy(observer.features(observer.look_at_columns(instances, index, accumulators)))
        uniform = None if noise is None else noise.uniform(stop - start, start)
        choices[..., start:stop] = choose(logits, uniform)
    return choices[0], choices[1]
