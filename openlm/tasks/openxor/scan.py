"""The fast rollout for 1-bit words, with no loop over positions.

The policy's choice is found for both accumulator values at every position, from a table where the
observations are few. Each position is then a map from {0, 1} to itself, and a scan composes them.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from openlm.noise import Noise
from openlm.tasks.base import Policy
from openlm.tasks.decoding import choose
from openlm.tasks.openxor.instances import Instances, previous
from openlm.tasks.openxor.observation import View
from openlm.tasks.openxor.transitions import scan

# States in one forward pass. A CPU is fastest when the activations stay in its cache.
_CPU_STATES, _GPU_STATES = 2**13, 2**20


def scan_rollout(view: View, policy: Policy, instances: Instances, noise: Noise | None) -> Tensor:
    """uint8 [rows, width]: the step loop's operators, sampled with `noise` or else greedy."""
    choices = _from_table if view.tabulable else _from_network
    at_zero, at_one = choices(view, policy, instances, noise)
    differs = at_zero ^ at_one
    after = scan(flip=instances.bits & at_zero, keep=(instances.bits & differs).bitwise_xor_(1))
    ops = differs.bitwise_and_(previous(after)).bitwise_xor_(at_zero)
    return instances.trim(ops)


def _from_table(
    view: View, policy: Policy, instances: Instances, noise: Noise | None
) -> tuple[Tensor, Tensor]:
    logits = policy(view.table(instances.device)).unflatten(0, (2, -1))
    if noise is None:
        # One byte holds the choices for both accumulators and both required values.
        best = choose(logits, None).byte().view(2, -1, view.local_size)
        pairs = best[0] + 2 * best[1]
        both = _look_up_bytes(pairs[0] + 4 * pairs[-1], view.local_codes(instances))
        both >>= instances.spread(2 * instances.values)
        return both & 1, both.bitwise_right_shift_(1).bitwise_and_(1)
    codes, uniform = view.codes(instances), noise.uniform(instances.width)
    shares = logits.softmax(-1)
    at_zero, at_one = (_look_up(nop, codes) <= uniform for nop in shares[..., 0] / shares.sum(-1))
    return at_zero.view(torch.uint8), at_one.view(torch.uint8)


def _look_up(table: Tensor, codes: Tensor) -> Tensor:
    return table.index_select(0, codes.int().flatten()).view(codes.shape)


def _look_up_bytes(table: Tensor, codes: Tensor) -> Tensor:
    """Where codes are bytes too, two at a time, in a table of all pairs."""
    if codes.dtype != torch.uint8 or codes.shape[1] % 2:
        return _look_up(table, codes)
    single = pad(table, (0, 256 - len(table))).short()
    pairs = (256 * single[:, None] + single).flatten()
    return _look_up(pairs, codes.view(torch.int16).int().bitwise_and_(0xFFFF)).view(torch.uint8)


def _from_network(
    view: View, policy: Policy, instances: Instances, noise: Noise | None
) -> tuple[Tensor, Tensor]:
    rows, width, device = len(instances), instances.width, instances.device
    accumulators = torch.arange(2, dtype=torch.uint8, device=device)[:, None, None]
    choices = instances.bits.new_empty(2, rows, width)
    columns = max(1, (_GPU_STATES if instances.bits.is_cuda else _CPU_STATES) // (2 * rows))
    for start in range(0, width, columns):
        stop = min(start + columns, width)
        index = torch.arange(start, stop, device=device).expand(rows, -1)
        logits = policy(view.features(view.look_at_columns(instances, index, accumulators)))
        uniform = None if noise is None else noise.uniform(stop - start, start)
        choices[..., start:stop] = choose(logits, uniform)
    return choices[0], choices[1]
