"""Cutting one graph within a budget."""

from openlm.core.abilities import Record
from openlm.core.anytime import Printout, line_of
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.search.race import Race
from openlm.tasks.maxcut.verdicts import as_number
from openlm.tasks.maxcut.weights import is_weighted, see_weights


class BestCutInTime(Race[Task]):
    default_seconds = 10

    def needed_bundled_policy(self, record: Record) -> str | None:
        return "maxcut_weighted" if is_weighted(record.data) else None

    def anneals(self, task: Task, solver: Solver) -> bool:
        is_tabu_like = solver.uses_policy and see_weights(vars(task)["features"])
        return super().anneals(task, solver) and not is_tabu_like

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        """Any cut is an answer, so the code is 0 unless there is none."""
        line = line_of(name, result)
        if result is None:
            return Printout(line, f"{name}: no search began", 1)
        return Printout(line, f"{name}: cut {as_number(result.verdicts.cut.max())}", 0)
