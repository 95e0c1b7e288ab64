"""`solver=policy`."""

from openlm.core.batch import Batch, Context
from openlm.core.solver import Solver
from openlm.rollout.loop import rollout


class PolicySolver(Solver):
    """The network alone: one rollout for each try, and no other search."""

    @property
    def label(self) -> str:
        return "policy"

    @property
    def uses_policy(self) -> bool:
        return True

    def solve(self, context: Context, batch: Batch) -> object:
        return rollout(context, batch)
