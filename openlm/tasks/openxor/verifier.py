"""The verifier (Definition 2): the only judge of an answer.

`by_tensors` is the plain form. For 1-bit words, a compiled loop and a CUDA kernel find the same.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from openlm.core import verdicts
from openlm.core.noise import Noise
from openlm.cuda import paths
from openlm.cuda.launch import CudaKernel
from openlm.tasks.openxor import cpu
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.findings import Findings
from openlm.tasks.openxor.generator import generate
from openlm.tasks.openxor.instances import Answers, Instances
from openlm.tasks.openxor.transitions import trace_at

KERNEL = CudaKernel(Path(__file__).with_name("xor_verify.cu"))
# The kernel gives each row one warp. Tensors spread a longer row over the whole GPU.
_LONGEST_FOR_A_WARP = 2**14


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    """All are [rows]."""

    attempted: Tensor  # bool
    satisfiable: Tensor  # bool, by the exact solver
    scored: Tensor  # bool: satisfiable, and not lost to a transport error
    checkpoint_share: Tensor  # float64; 1 where there is no checkpoint
    target_met: Tensor  # bool
    culprit: Tensor  # int64: the first impossible constraint, or else the first violated one


def reached_values(instances: Instances, ops: Tensor) -> Tensor:
    """uint8 [rows, constraints]: the accumulator at each constraint."""
    return trace_at(instances.bits, ops, instances.positions.long() - 1, instances.word_bits)


def is_valid(instances: Instances, ops: Tensor) -> Tensor:
    """bool [rows]: whether the operators meet every constraint."""
    if findings := _by_fast_path(instances, ops, stop_at_violation=False):
        return findings.valid
    return (reached_values(instances, ops) == instances.values).all(1)


def verify(instances: Instances, answers: Answers, stop_at_violation: bool = False) -> Verdicts:
    """Judge answers, and tell unsatisfiable instances from failed ones.

    With `stop_at_violation`, a rollout is scored as if it ended at its first violated checkpoint,
    as in Algorithm 2: later checkpoints are unmet, and the target is judged at the stop.
    """
    given = instances, answers.ops, stop_at_violation
    found = _by_fast_path(*given) or by_tensors(*given)
    attempted = answers.attempted
    delivered = answers.reached_solver
    return Verdicts(
        solved=found.valid if attempted is None else found.valid & attempted,
        attempted=torch.ones_like(found.valid) if attempted is None else attempted,
        satisfiable=found.satisfiable,
        scored=found.satisfiable if delivered is None else found.satisfiable & delivered,
        checkpoint_share=found.checkpoint_share,
        target_met=found.target_met,
        culprit=found.culprit,
    )


def by_tensors(instances: Instances, ops: Tensor, stop_at_violation: bool) -> Findings:
    reached = reached_values(instances, ops)
    met = reached == instances.values
    valid = met.all(1)
    first_violated = _first(~met)

    final = reached[:, -1]
    if stop_at_violation:
        final = torch.where(valid, final, reached.gather(1, first_violated[:, None])[:, 0])
        met = (~met).cumsum(1) == 0
    counts = instances.checkpoint_counts
    is_checkpoint = torch.arange(met.shape[1], device=met.device) < counts[:, None]
    share = torch.where(counts > 0, (met & is_checkpoint).sum(1).double() / counts, 1.0)

    impossible = torch.zeros_like(met)
    if not paths.on_host(valid):
        impossible = solve_exactly(instances).impossible
    elif len(open_rows := (~valid).nonzero()[:, 0]):  # a solution proves its instance satisfiable
        impossible[open_rows] = solve_exactly(instances[open_rows]).impossible
    satisfiable = ~impossible.any(1)
    return Findings(
        valid=valid,
        satisfiable=satisfiable,
        checkpoint_share=share,
        target_met=final == instances.targets,
        culprit=torch.where(satisfiable, first_violated, _first(impossible)),
    )


def _by_fast_path(instances: Instances, ops: Tensor, stop_at_violation: bool) -> Findings | None:
    """None where only the tensors apply. A kernel trusts that `ops` is shaped as the bits are."""
    if instances.word_bits > 1 or (ops.dtype, ops.shape) != (torch.uint8, instances.bits.shape):
        return None
    if cpu.in_use(ops):
        from openlm.tasks.openxor.cpu import verifier

        return verifier.examine(instances, ops, stop_at_violation)
    suits_kernel = (
        paths.cuda_paths_apply(instances.device) and instances.width <= _LONGEST_FOR_A_WARP
    )
    if suits_kernel and paths.passes("The verifier's kernel", instances.device, _kernel_agrees):
        paths.note("kernel", "The OpenXOR verifier")
        return by_kernel(instances, ops, stop_at_violation)
    return None


def by_kernel(instances: Instances, ops: Tensor, stop_at_violation: bool) -> Findings:
    findings = Findings.blank(len(instances), instances.device)
    KERNEL(
        warps=len(instances),
        width=instances.width,
        constraints=instances.positions.shape[1],
        stop_at_violation=int(stop_at_violation),
        bits=instances.bits.contiguous(),
        positions=instances.positions.int().contiguous(),
        values=instances.values.contiguous(),
        checkpoint_counts=instances.checkpoint_counts.int().contiguous(),
        ops=ops.contiguous(),
        **findings._asdict(),
    )
    return findings


def _kernel_agrees(device: torch.device) -> bool:
    """On valid answers and wrong ones, and on instances that have no solution."""
    noise = Noise.of(0, "check", torch.arange(12, device=device))
    for density in (0.02, 0.3):
        instances = generate(noise, 150, density)
        instances.values[8:, 1] ^= 1
        ops = solve_exactly(instances).ops
        ops[4:] ^= noise.uniform(instances.width)[4:] < 0.02
        for stop_at_violation in (False, True):
            given = instances, ops, stop_at_violation
            if not all(map(torch.equal, by_kernel(*given), by_tensors(*given))):
                return False
    return True


def _first(flags: Tensor) -> Tensor:
    return flags.view(torch.uint8).argmax(1)
