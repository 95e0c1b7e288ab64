"""MaxSAT as a task."""

from dataclasses import dataclass

from openlm.problems.mixed.binary_problem import MaxSatProblem
from openlm.tasks.binary_program.task import BinaryPrograms


@dataclass(frozen=True)
class MaxSAT(MaxSatProblem, BinaryPrograms):
    """A generated formula has about half of `length` variables."""

    name = "maxsat"
