"""Everything that answering instances needs, apart from the instances."""

from dataclasses import dataclass

import torch

from openlm.beam.solver import BeamSearch
from openlm.core.abilities import OwnBeam
from openlm.core.batch import Context
from openlm.core.building import build
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation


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
    """A task may have a beam of its own, which `solver=beam` then stands for, as OpenXOR has."""
    if type(solver) is not BeamSearch or not issubclass(kind, OwnBeam):
        return solver
    if (solver.time_limit, solver.rank, solver.value_weight) != (None, "auto", None):
        raise InputError(f"on task={kind.name}, a beam has only solver.width and solver.guided")
    given = {key: x for key in ("width", "guided") if (x := getattr(solver, key)) is not None}
    return build(Solver, {"solver": {"_target_": kind.own_beam_class, **given}}, "solver")
