"""Running a policy: the step loop, its replayed twin, and trajectories to learn from."""

from openlm.rollout.episodes import explore
from openlm.rollout.loop import rollout
from openlm.rollout.solver import PolicySolver
from openlm.rollout.trajectory import Trajectory

__all__ = ["PolicySolver", "Trajectory", "explore", "rollout"]
