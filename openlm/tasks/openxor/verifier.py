"""The verifier (Definition 2): the only judge of an answer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core import defaults
from openlm.cuda.paths import on_host
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.instances import Answers, Instances
from openlm.tasks.openxor.transitions import trace_at


@dataclass(frozen=True)
class Verdicts(defaults.Verdicts):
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
    return (reached_values(instances, ops) == instances.values).all(1)


def verify(instances: Instances, answers: Answers, stop_at_violation: bool = False) -> Verdicts:
    """Judge answers, and tell unsatisfiable instances from failed ones.

    With `stop_at_violation`, a rollout is scored as if it ended at its first violated checkpoint,
    as in Algorithm 2: later checkpoints are unmet, and the target is judged at the stop.
    """
    reached = reached_values(instances, answers.ops)
    met = reached == instances.values
    everyone = torch.ones_like(met[:, 0])
    attempted = everyone if answers.attempted is None else answers.attempted
    solved, first_violated = met.all(1) & attempted, _first(~met)

    final = reached[:, -1]
    if stop_at_violation:
        final = torch.where(met.all(1), final, reached.gather(1, first_violated[:, None])[:, 0])
        met = (~met).cumsum(1) == 0
    counts = instances.checkpoint_counts
    is_checkpoint = torch.arange(met.shape[1], device=met.device) < counts[:, None]
    share = torch.where(counts > 0, (met & is_checkpoint).sum(1).double() / counts, 1.0)

    impossible = torch.zeros_like(met)
    if not on_host(solved):
        impossible = solve_exactly(instances).impossible
    elif len(open_rows := (~solved).nonzero()[:, 0]):  # a solution proves its instance satisfiable
        impossible[open_rows] = solve_exactly(instances[open_rows]).impossible
    satisfiable = ~impossible.any(1)
    delivered = everyone if answers.reached_solver is None else answers.reached_solver
    return Verdicts(
        solved=solved,
        attempted=attempted,
        satisfiable=satisfiable,
        scored=satisfiable & delivered,
        checkpoint_share=share,
        target_met=final == instances.targets,
        culprit=torch.where(satisfiable, first_violated, _first(impossible)),
    )


def _first(flags: Tensor) -> Tensor:
    return flags.view(torch.uint8).argmax(1)
