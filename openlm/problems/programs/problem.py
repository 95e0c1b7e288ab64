"""Binary programs and MaxSAT: reading, spending a budget, and their competitions' output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, cast

from numpy.typing import ArrayLike

from openlm.core import clock, keys
from openlm.core.abilities import FileFormat
from openlm.core.anytime import (
    Answer,
    Anytime,
    Competition,
    Prepared,
    Printout,
    Runner,
    cost_as_text,
)
from openlm.core.budget import Budget, Cost
from openlm.core.keys import Keys
from openlm.core.problem import Line, Record
from openlm.core.threads import thread_count
from openlm.files.sources import Source
from openlm.kernels.programs.rows import Encoding, ProgramAnswer
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.programs import adopting, binary, opb
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.opb import PseudoBoolean
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.settings import ProgramSettings, features_of, limits_of
from openlm.problems.programs.wcnf import read_wcnf
from openlm.problems.tabled import Tabled

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

# The status line and the exit code, as the rules of the MaxSAT Evaluation 2024 give them.
_VERDICTS = {
    "optimal": ("OPTIMUM FOUND", 30),
    "unsatisfiable": ("UNSATISFIABLE", 20),
    "feasible": ("SATISFIABLE", 10),
    "gave_up": ("UNKNOWN", 0),
}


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


@dataclass(frozen=True)
class ProgramProblem(ProgramSettings, Anytime, Tabled, Competition, FileFormat):
    """`task=binary_program`, without its generator and its tensors.

    Within a budget one search runs on each thread, and the best solution of any is the answer.
    """

    name = "binary_program"
    policy_family = "binary_program"
    default_seconds = 10
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes

    def parse(self, source: Source) -> Iterator[Record]:
        linear = binary.read_linear(source)
        program = opb.read_opb(source) if linear is None else binary.as_binary(linear, source.name)
        yield Record(source.id, program.size, program)

    def adopt(self, value: object) -> BinaryProgram:
        return adopting.adopt(value)

    def usual_fields(self, has_budget: bool) -> dict[str, object]:
        return {"tries": None} if has_budget else {}

    def bundled_ckpt_for(self, record: Record) -> str:
        return "binary_program_covering" if is_covering(record.data) else self.bundled_ckpt_name

    def with_training_effort(self, seconds: float) -> Self:
        return replace(self, train_work=1000 * seconds, max_flips=None)

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        sign = record.data.sign
        best: Cost | None = None

        def on_cost(cost: Cost) -> None:
            nonlocal best
            if best is None or sign * cost < sign * best:
                best = cost
                budget.on_cost(cost)

        # Without a clock, the result is to follow from the seed on any machine.
        is_one_enough = budget.seconds is None or not runner.makes_steps
        task = replace(self, tries=self.tries or (1 if is_one_enough else thread_count()))
        answer = runner.attempt(
            task, runner.prepare(task, record, replace(budget, on_cost=on_cost))
        )
        if answer.cost is not None and answer.cost != best:  # the last must be the verifier's
            budget.on_cost(answer.cost)
        yield answer

    def encoded(self, record: Record) -> Encoding:
        return encode(record.data)

    def search(self, prepared: Prepared, weights: KernelWeights, key: Keys) -> Answer:
        answers = self.search_alone(cast(Encoding, prepared.encoded), weights, key, prepared.budget)
        return Tries.verified(prepared.record.data, answers).answer(prepared.record)

    def search_alone(
        self, encoding: Encoding, weights: KernelWeights, key: Keys, budget: Budget
    ) -> list[ProgramAnswer]:
        searches = self.begin_searches(encoding, weights, keys.repeat(key, self.tries or 1), budget)
        from openlm.kernels.programs.search import run

        run(searches, budget)
        return [one.answer() for one in searches]

    def begin_searches(
        self, encoding: Encoding, weights: KernelWeights, own_keys: Keys, budget: Budget
    ) -> list["Search"]:
        with clock.untimed():  # Numba is slow to import
            from openlm.kernels.programs.search import begin

        count = len(own_keys)
        limits = [limits_of(self, budget)] * count
        return begin([encoding] * count, features_of(self), weights, own_keys, limits)

    def remark_on(self, answer: Answer) -> str:
        cost = "" if answer.cost is None else f", at a cost of {cost_as_text(answer.cost)}"
        return f"{answer.line['status']}{cost}"

    def cost_line(self, record: Record, cost: Cost) -> str | None:
        if not isinstance(record.data, PseudoBoolean):
            return None
        return f"o {cost_as_text(cost)}\n" if record.data.has_objective else ""

    def printout(self, answer: Answer) -> Printout | None:
        line = answer.line
        if answer.record is None:
            is_opb = {"opb", "wbo"} & set(str(line["id"]).lower().split(".")[1:])
            return _printout("gave_up") if is_opb else None
        if not isinstance(program := answer.record.data, PseudoBoolean):
            return None
        if answer.cost is None:
            return _printout(line["status"])
        pairs = zip(program.names or (), cast(list[int], line["values"]), strict=True)
        words = [name if value else f"-{name}" for name, value in pairs]
        lines = (f"v {' '.join(words[at : at + 10])}\n" for at in range(0, len(words), 10))
        return _printout(line["status"] if program.has_objective else "feasible", "".join(lines))


@dataclass(frozen=True)
class MaxSatProblem(ProgramProblem):
    """`task=maxsat`, with the output of the MaxSAT Evaluation."""

    family: str = "maxsat"

    name = "maxsat"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes

    def parse(self, source: Source) -> Iterator[Record]:
        program = read_wcnf(source)
        yield Record(source.id, program.size, program)

    def cost_line(self, record: Record, cost: Cost) -> str:
        return f"o {cost_as_text(cost)}\n"

    def printout(self, answer: Answer) -> Printout:
        if answer.cost is None:
            return _printout(answer.line["status"])
        values = "".join(map(str, cast(list[int], answer.line["values"])))
        return _printout(answer.line["status"], f"v {values}\n")


def _printout(status: object, values: str = "") -> Printout:
    verdict, code = _VERDICTS[str(status)]
    return Printout(f"s {verdict}\n{values}", code)
