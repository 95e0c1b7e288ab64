"""The tries at one program, as its verifier judges them, and the best as a line."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from numpy.typing import ArrayLike

from openlm.core.anytime import Answer
from openlm.core.budget import Cost
from openlm.core.problem import Line, Record
from openlm.kernels.programs.rows import ProgramAnswer


class Program(Protocol):
    """What answers are judged by."""

    @property
    def sign(self) -> int: ...

    @property
    def names(self) -> list[str] | None: ...

    def cost(self, values: ArrayLike) -> Cost | None: ...


class Tries(NamedTuple):
    """Those at one program."""

    program: Program
    answers: Sequence[ProgramAnswer]
    costs: Sequence[Cost | None]  # by the verifier

    @classmethod
    def verified(cls, program: Program, answers: Sequence[ProgramAnswer]) -> "Tries":
        return cls(program, answers, [verified_cost(program, one) for one in answers])

    def answer(self, record: Record) -> Answer:
        cost = self.costs[self.best]
        return Answer({"id": record.id, **self.line()}, cost is not None, record, cost)

    @property
    def best(self) -> int:
        """The cheapest, and among equals the first with a proof."""

        def rank(row: int) -> tuple[bool, Cost, bool]:
            cost = self.costs[row]
            return cost is None, self.program.sign * (cost or 0), not self.answers[row].is_proved

        return min(range(len(self.answers)), key=rank)

    def line(self) -> Line:
        answer, cost, names = self.answers[self.best], self.costs[self.best], self.program.names
        return {
            "values": None if cost is None or answer.values is None else answer.values.tolist(),
            "cost": cost if cost is None or isinstance(cost, int) else float(cost),
            "status": status_of(answer, cost),
            **({} if names is None else {"names": names}),
            **answer.notes,
        }


def status_of(answer: ProgramAnswer, cost: Cost | None) -> str:
    """A solver's proof counts only if the verifier has no quarrel with its answer."""
    if cost is not None:
        return "optimal" if answer.is_proved else "feasible"
    return "unsatisfiable" if answer.is_proved and answer.values is None else "gave_up"


def verified_cost(program: Program, answer: ProgramAnswer) -> Cost | None:
    return None if answer.values is None else program.cost(answer.values)


def best_of(record: Record, answers: Sequence[ProgramAnswer]) -> Answer:
    return Tries.verified(record.data, answers).answer(record)
