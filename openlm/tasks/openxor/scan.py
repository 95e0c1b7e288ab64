"""The fast rollout for 1-bit words, with no loop over positions in Python.

The policy's choice is found for both accumulator values at every position, from a table where the
observations are few. Each position is then a map from {0, 1} to itself, and a scan composes them.
With a table, the compiled loops of `cpu/rollout.py` do the same on a CPU, and a kernel on a GPU.
"""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.observation import choose
from openlm.cuda import paths
from openlm.cuda.launch import CudaKernel
from openlm.tasks.openxor import cpu
from openlm.tasks.openxor.generator import generate
from openlm.tasks.openxor.instances import Instances, previous
from openlm.tasks.openxor.observation import Observer
from openlm.tasks.openxor.table import fill_table

KERNEL = CudaKernel(Path(__file__).with_name("xor_rollout.cu"))
SEGMENT = 2048  # positions for one warp
# States in one forward pass. A CPU is fastest when the activations stay in its cache.
_CPU_STATES, _GPU_STATES = 2**13, 2**20


def scan_rollout(
    observer: Observer, policy: Policy, instances: Instances, noise: Noise | None
) -> Tensor:
    """uint8 [rows, width]: the step loop's operators, sampled with `noise` or else greedy."""
    if not observer.tabulable:
        return _follow(instances, *_from_network(observer, policy, instances, noise))
    nop_shares = fill_table(observer, policy, instances.device, sample=noise is not None)
    if paths.cuda_paths_apply(instances.device) and paths.passes(
        "The OpenXOR kernel", instances.device, _kernel_agrees
    ):
        paths.note("kernel", "The OpenXOR rollout")
        return by_kernel(observer, nop_shares, instances, noise)
    if cpu.load_if_worthwhile(instances.bits):
        return by_compiled_loop(observer, nop_shares, instances, noise)
    return by_tensors(observer, nop_shares, instances, noise)


def by_compiled_loop(
    observer: Observer, nop_shares: Tensor, instances: Instances, noise: Noise | None
) -> Tensor:
    from openlm.tasks.openxor.cpu import rollout

    table = _in_full(observer, nop_shares.detach())
    if noise is None:
        return rollout.greedy((table <= 0.5).view(torch.uint8), instances)
    return rollout.sampled(table, instances, noise)


def by_tensors(
    observer: Observer, nop_shares: Tensor, instances: Instances, noise: Noise | None
) -> Tensor:
    """`nop_shares` is the probability of NOP for each observation, in the order of their codes."""
    codes = observer.codes(instances).flatten()
    uniform = 0.5 if noise is None else noise.uniform(instances.width)
    at_zero, at_one = (
        (half.index_select(0, codes).view(instances.bits.shape) <= uniform).view(torch.uint8)
        for half in nop_shares.view(2, -1)
    )
    return _follow(instances, at_zero, at_one)


def _follow(instances: Instances, at_zero: Tensor, at_one: Tensor) -> Tensor:
    """The operators taken, given the choice at each position with the accumulator at 0 and at 1."""
    accumulators = accumulators_before(instances.bits & at_zero, 1 ^ (instances.bits & at_one))
    return instances.trim(at_zero ^ ((at_zero ^ at_one) & accumulators))


def accumulators_before(from_zero: Tensor, from_one: Tensor) -> Tensor:
    """uint8 [rows, maps]: the value before each map, from 0. The arguments are each map's results.

    A map with equal results forgets the past. So the value is the parity of `from_zero` since the
    last such map, that one included.
    """
    total = from_zero.cumsum(1, dtype=torch.int32)
    forgotten = ((total - from_zero) * (from_zero == from_one)).cummax(1).values
    return previous(((total - forgotten) & 1).byte())


def _from_network(
    observer: Observer, policy: Policy, instances: Instances, noise: Noise | None
) -> tuple[Tensor, Tensor]:
    rows = len(instances)
    width = instances.width
    device = instances.device
    accumulators = torch.arange(2, dtype=torch.uint8, device=device)[:, None, None]
    choices = instances.bits.new_empty(2, rows, width)
    columns = max(1, (_GPU_STATES if instances.bits.is_cuda else _CPU_STATES) // (2 * rows))
    for start in range(0, width, columns):
        stop = min(start + columns, width)
        index = torch.arange(start, stop, device=device).expand(rows, -1)
        features = observer.features(observer.look_at_columns(instances, index, accumulators))
        logits = policy(features.flatten(0, -2)).unflatten(0, features.shape[:-1])
        uniform = None if noise is None else noise.uniform(stop - start, start)
        choices[..., start:stop] = choose(logits, uniform)
    return choices[0], choices[1]


def _in_full(observer: Observer, nop_shares: Tensor) -> Tensor:
    """[accumulator, required value, distance, window], even if the policy sees only some."""
    shaped = nop_shares.view(2, 1 + observer.see_constraint, -1, 2**observer.window)
    return shaped.expand(2, 2, observer.window + 1, -1).contiguous()


def by_kernel(
    observer: Observer,
    nop_shares: Tensor,
    instances: Instances,
    noise: Noise | None,
    segment: int = SEGMENT,
) -> Tensor:
    """Longer rows take two launches: for each segment's map, and then for its operators."""
    rows = len(instances)
    segments = -(-instances.width // segment)
    ops = instances.bits.new_empty(instances.bits.shape)
    maps = instances.bits.new_empty(rows, segments)
    launch = partial(
        KERNEL,
        warps=rows * segments,
        segment=segment,
        width=instances.width,
        constraints=instances.positions.shape[1],
        window=observer.window,
        sample=int(noise is not None),
        bits=instances.bits.contiguous(),
        positions=instances.positions.int().contiguous(),
        values=instances.values.contiguous(),
        nop_shares=_in_full(observer, nop_shares),
        keys=maps.new_empty(1, dtype=torch.int64) if noise is None else noise.keys.contiguous(),
        maps=maps,
        ops=ops,
    )
    entering = maps  # a row's first segment starts from 0, and reads nothing here
    if segments > 1:
        launch(write=0, entering=torch.zeros_like(maps))
        entering = accumulators_before(maps & 1, maps >> 1)
    launch(write=1, entering=entering)
    return ops


def _kernel_agrees(device: torch.device) -> bool:
    observer = Observer(3, 1, True, False, False)
    noise = Noise.of(0, "check", torch.arange(5, device=device))
    instances = generate(noise, 150, 0.1)
    shares = noise.uniform(observer.table_size)[0]
    return all(
        torch.equal(
            by_kernel(observer, shares, instances, draws, segment),
            by_tensors(observer, shares, instances, draws),
        )
        for draws in (None, noise)
        for segment in (64, SEGMENT)
    )
