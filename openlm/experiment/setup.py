"""Everything that answering instances needs, apart from the instances."""

from dataclasses import dataclass

import torch

from openlm.beam.solver import BeamSearch
from openlm.core.batch import Context
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation
from openlm.tasks.openxor.beam import Beam
from openlm.tasks.openxor.task import OpenXOR


@dataclass(frozen=True)
class Setup:
    task: Task
    solver: Solver
    network: Network | None  # on `device`; None if the solver runs none
    device: torch.device
    sample: bool  # whether the policy's operators are sampled, or else chosen greedily
    rollout: str = "auto"
    bf16: bool = False
    # If the user chose no policy, the task may pick another bundled one for each instance.
    policy_is_bundled: bool = False

    def evaluation(self, scored: bool = True) -> Evaluation:
        context = Context(self.task, self.network, self.sample, self.rollout)
        return Evaluation(context, self.solver, self.device, scored)

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16, cache_enabled=False)


def solver_for(kind: type[Task], solver: Solver) -> Solver:
    """On OpenXOR, `solver=beam` is the paper's beam, which prunes at constraints."""
    if type(solver) is not BeamSearch or not issubclass(kind, OpenXOR):
        return solver
    if (solver.time_limit, solver.rank, solver.value_weight) != (None, "auto", None):
        raise InputError("on task=openxor, a beam has only solver.width and solver.guided")
    return Beam(solver.width or Beam.width, bool(solver.guided))
