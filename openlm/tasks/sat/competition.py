"""Solving one formula within a budget, and reporting it as the SAT competition asks."""

from collections.abc import Mapping
from typing import ClassVar, cast

from openlm.core.abilities import Record
from openlm.core.anytime import Printout
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.search.race import Race

_UNKNOWN, _SATISFIABLE, _UNSATISFIABLE = 0, 10, 20  # the competition's exit codes


class Competition(Race[Task]):
    default_seconds = 60
    task_defaults: ClassVar[Mapping[str, object]] = {**Race.task_defaults, "simplify": True}
    only_one_instance = (
        "is a folder of formulas: name one, or run them all with "
        "openlm evaluate task=sat data.test_path=FOLDER"
    )

    def bundled_policy(self, record: Record) -> str | None:
        """The policy for random formulas can get stuck on structured ones."""
        sizes = record.data.sizes
        return None if (sizes == sizes[:1]).all() else "sat_structured"

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        if result is None:
            return Printout("s UNKNOWN\n", "c no search could begin", _UNKNOWN)
        line = next(result.lines())
        if line["status"] == "unsatisfiable":
            return Printout("s UNSATISFIABLE\n", "", _UNSATISFIABLE, outranks_signal=True)
        remarks = f"c {_remark(result, solver)}"
        if line["status"] == "solved":
            answer = f"s SATISFIABLE\n{_literals('v', line['assignment'])}\n"
            return Printout(answer, remarks, _SATISFIABLE, outranks_signal=True)
        if solver.takes_search_steps:
            remarks += (
                f"\nc the best assignment leaves {line['unsatisfied']:,} clauses unsatisfied:"
            )
            remarks += f"\n{_literals('c v', line['best_assignment'])}"
        return Printout("s UNKNOWN\n", remarks, _UNKNOWN)


def _remark(result: Result, solver: Solver) -> str:
    steps, solved = result.verdicts.steps, result.verdicts.solved
    if solved.any() and solver.takes_search_steps:
        return f"found after {int(steps[solved].min()):,} flips"
    if solved.any():
        return f"found by {solver.label}"
    if not solver.takes_search_steps:
        return f"{solver.label} was stopped before it had an answer"
    effort = f"{int(steps.max()):,} flips in each of {len(steps)} searches"
    return f"no model after {effort}; the formula may still have one"


def _literals(prefix: str, model: object) -> str:
    """Lines of ten literals each, of which the last ends with a 0."""
    words = list(map(str, [*cast(list[int], model), 0]))
    return "\n".join(f"{prefix} {' '.join(words[at : at + 10])}" for at in range(0, len(words), 10))
