"""Running a policy: the step loop, decoding and trajectories."""

from openlm.rollout.explore import PolicySolver

__all__ = ["PolicySolver"]
