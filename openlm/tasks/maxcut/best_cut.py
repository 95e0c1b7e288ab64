"""Cutting one graph within a budget."""

from openlm.core.anytime import Printout, line_of
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.search.race import Race


class BestCutInTime(Race[Task]):
    default_seconds = 10

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        """Any cut is an answer, so the code is 0 unless there is none."""
        line = line_of(name, result)
        if result is None:
            return Printout(line, f"{name}: no search began", 1)
        return Printout(line, f"{name}: cut {int(result.verdicts.cut.max())}", 0)
