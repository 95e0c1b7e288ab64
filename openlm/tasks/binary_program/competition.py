"""Solving one program within a budget, and reporting it as its format's competition asks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, cast

from openlm.core.abilities import FileFormat, Record
from openlm.core.anytime import Anytime, Printout, Runner, line_of
from openlm.core.batch import Batch
from openlm.core.budget import Budget
from openlm.core.problem import with_fields
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.opb import PseudoBoolean
from openlm.problems.programs.program import Cost
from openlm.search import BinaryProgram
from openlm.search.programs.batch import ProgramBatch
from openlm.tasks.binary_program.verdicts import best_rows, judge, status_of

# The status line and the exit code, as the rules of the MaxSAT Evaluation 2024 give them.
_VERDICTS = {
    "optimal": ("OPTIMUM FOUND", 30),
    "unsatisfiable": ("UNSATISFIABLE", 20),
    "feasible": ("SATISFIABLE", 10),
    "gave_up": ("UNKNOWN", 0),
}


class BestCostInTime(Anytime[Task]):
    """One search runs on each thread, and the best solution of any is the answer."""

    default_seconds = 10
    task_defaults: ClassVar[Mapping[str, object]] = {"tries": None}
    only_one_instance = (
        "is a folder of programs: name one, or run them all with "
        "openlm evaluate task=binary_program data.test_path=FOLDER"
    )

    def improve(
        self, task: Task, record: Record, budget: Budget, runner: Runner
    ) -> Iterator[Result]:
        program: BinaryProgram = record.data
        best: Cost | None = None

        def on_solution(cost: Cost) -> None:
            nonlocal best
            if best is None or program.sign * cost < program.sign * best:
                best = cost
                runner.announce(self.progress(program, record.id, cost))

        # Without a clock, the result is to follow from the seed on any machine.
        is_one_enough = budget.seconds is None or not runner.solver.takes_search_steps
        if vars(task)["tries"] is None and is_one_enough:
            task = with_fields(task, tries=1)
        programs = cast(FileFormat[ProgramBatch], task).collate([record], runner.device)
        result = runner.attempt(
            task, replace(programs, budget=budget, on_solution=on_solution), record.id
        )
        # The last cost that is announced must be the verifier's.
        (cost,) = self.best_try(result).verdicts.exact_costs
        if cost is not None and cost != best:
            runner.announce(self.progress(program, record.id, cost))
        yield result

    def bundled_policy(self, record: Record) -> str | None:
        return "binary_program_covering" if is_covering(record.data) else None

    def bundled_policy_for_all(self, records: Sequence[Record]) -> str | None:
        names = set(map(self.bundled_policy, records))
        return names.pop() if len(names) == 1 else None

    def with_training_effort(self, task: Task, seconds: float) -> Task:
        return with_fields(task, train_work=1000 * seconds, max_flips=None)

    def best_try(self, result: Result) -> Result:
        programs, batch = result.batch.instances, result.batch
        if len(programs) == 1:
            return result
        (best,) = best_rows(len(programs), programs, result.answers, result.verdicts)
        row = slice(best, best + 1)
        return replace(
            result,
            task=with_fields(result.task, tries=1),
            batch=Batch(programs[row], batch.noise.select(row), batch.ids),
            answers=result.answers[row],
            verdicts=judge(programs[row], result.answers[row]),
        )

    def records_in(self, batch: Batch[ProgramBatch]) -> Iterator[Record]:
        for name, program in zip(batch.ids, batch.instances.sources_by_row(), strict=True):
            yield Record(name, program.size, program)

    def progress(self, program: BinaryProgram, name: str | int, cost: Cost) -> Printout:
        """What is printed of a better cost as soon as it is found."""
        if isinstance(program, PseudoBoolean):
            return Printout(f"o {as_text(cost)}\n" if program.has_objective else "", "", 0)
        return Printout("", f"{name}: cost {as_text(cost)}", 0)

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        if result is None:
            line = line_of(name, None) | {"values": None, "cost": None}
            if {"opb", "wbo"} & set(str(name).lower().split(".")[1:]):
                return competition_printout("gave_up", "")
            return Printout(line, f"{name}: no search began", 1)
        best = self.best_try(result)
        (program,), (answer,) = best.batch.instances.sources_by_row(), best.answers
        (cost,) = best.verdicts.exact_costs
        status = status_of(answer, cost)
        if not isinstance(program, PseudoBoolean):
            remark = f"{name}: {status}" + (
                "" if cost is None else f", at a cost of {as_text(cost)}"
            )
            return Printout(line_of(name, best), remark, int(cost is None))
        if cost is None:
            return competition_printout(status, "")
        pairs = zip(program.names or (), answer.values.tolist(), strict=True)
        words = [name if value else f"-{name}" for name, value in pairs]
        lines = (f"v {' '.join(words[at : at + 10])}\n" for at in range(0, len(words), 10))
        return competition_printout(status if program.has_objective else "feasible", "".join(lines))


def competition_printout(status: str, values: str) -> Printout:
    verdict, code = _VERDICTS[status]
    return Printout(f"s {verdict}\n{values}", "", code, outranks_signal=bool(code))


def as_text(cost: Cost) -> str:
    """All its digits, without an exponent or trailing zeros."""
    text = str(cost) if isinstance(cost, int) else f"{cost:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
