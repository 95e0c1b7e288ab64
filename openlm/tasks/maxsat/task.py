"""MaxSAT as a task: its files, and the output of the MaxSAT Evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass

from openlm.core.abilities import Record
from openlm.core.anytime import Printout
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.files import formats
from openlm.files.sources import Source
from openlm.problems.programs.program import Cost
from openlm.problems.programs.wcnf import read_wcnf
from openlm.search import BinaryProgram
from openlm.tasks.binary_program.competition import BestCostInTime, as_text, competition_printout
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.binary_program.verdicts import status_of


class Evaluation(BestCostInTime):
    only_one_instance = (
        "is a folder of formulas: name one, or run them all with "
        "openlm evaluate task=maxsat data.test_path=FOLDER"
    )

    def progress(self, program: BinaryProgram, name: str | int, cost: Cost) -> Printout:
        return Printout(f"o {as_text(cost)}\n", "", 0)

    def printout(self, name: str | int, result: Result | None, solver: Solver) -> Printout:
        if result is None:
            return competition_printout("gave_up", "")
        best = self.best_try(result)
        (answer,), (cost,) = best.answers, best.verdicts.exact_costs
        values = "" if cost is None else f"v {(answer.values + ord('0')).tobytes().decode()}\n"
        return competition_printout(status_of(answer, cost), values)


@dataclass(frozen=True)
class MaxSAT(BinaryPrograms):
    """A generated formula has about half of `length` variables."""

    family: str = "maxsat"

    name = "maxsat"
    anytime_strategy = Evaluation()
    file_suffixes = (".wcnf",)
    formats = (formats.WCNF, formats.CNF)

    def parse(self, source: Source) -> Iterator[Record]:
        program = read_wcnf(source)
        yield Record(source.id, program.size, program)
