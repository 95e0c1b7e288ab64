"""Binary programs and MaxSAT: reading, spending a budget, and their competitions' output."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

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
from openlm.core.errors import InputError
from openlm.core.keys import Keys
from openlm.core.problem import Record
from openlm.core.threads import thread_count
from openlm.files.sources import Source
from openlm.kernels.programs.rows import Encoding, ProgramAnswer
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.mixed import solving
from openlm.problems.mixed.binary_request import BinaryRequest
from openlm.problems.mixed.choosing import Chooser
from openlm.problems.mixed.excuses import fits_in_floats
from openlm.problems.mixed.request import Request
from openlm.problems.programs import adopting, binary, opb
from openlm.problems.programs.answer_files import BinaryAnswerFiles
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.opb import PseudoBoolean
from openlm.problems.programs.printouts import details_of, printout_of
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.settings import ProgramSettings, features_of, limits_of
from openlm.problems.programs.tries import best_of
from openlm.problems.programs.wcnf import read_wcnf
from openlm.problems.tabled import Tabled

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProgramProblem(ProgramSettings, Anytime, Tabled, Competition, FileFormat, BinaryAnswerFiles):
    """`task=binary_program`, without its generator and its tensors.

    A time limit is shared among all the operators. Otherwise local searches race, and the best
    solution of any is the answer.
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
        """A start that is a solution is the first answer, so that no interruption loses it."""
        self.check_has_start(record.data)
        sign = record.data.sign
        best: Cost | None = None

        def on_cost(cost: Cost) -> None:
            nonlocal best
            if best is None or sign * cost < sign * best:
                best = cost
                budget.on_cost(cost)

        first = None if record.data.start is None else self.answer_at_start(record)
        if first is not None:
            if first.cost is not None:
                on_cost(first.cost)
            yield first
        # Without a clock, the result is to follow from the seed on any machine.
        is_one_enough = budget.seconds is None or not runner.makes_steps
        task = replace(self, tries=self.tries or (1 if is_one_enough else None))
        answer = runner.attempt(
            task, runner.prepare(task, record, replace(budget, on_cost=on_cost))
        )
        if first is not None and first.cost is not None:
            is_worse = answer.cost is None or sign * answer.cost > sign * first.cost
            answer = first if is_worse else answer
        if answer.cost is not None and answer.cost != best:  # the last must be the verifier's
            budget.on_cost(answer.cost)
        yield answer

    def check_has_start(self, program: BinaryProgram | Request) -> None:
        if self.max_changes is not None and program.start is None:
            raise InputError("the most changes are counted from a start: give one")

    def answer_at_start(self, record: Record) -> Answer:
        return best_of(record, [ProgramAnswer(record.data.valid_start(), 0, False)])

    def shares_time(self, budget: Budget | None) -> bool:
        """Whether the policy has all the operators. Several tries ask for a race of searches."""
        has_time = budget is not None and budget.seconds is not None
        return has_time and self.chooser != "none" and self.tries in (None, 1)

    def request_for(self, program: BinaryProgram, encoding: Encoding | None) -> Request | None:
        """What the operators work on. None leaves the program to the local search."""
        encoding = encoding or encode(program)
        if not len(encoding.rows.kinds):  # so it has nothing to decide
            return None
        if not fits_in_floats(program):
            log.info("HiGHS is left out, as its floats would round this program's numbers")
            return None
        return BinaryRequest.of(program, encoding)

    def encoded(self, record: Record) -> Encoding:
        return encode(record.data)

    def search(self, prepared: Prepared, weights: KernelWeights, key: Keys) -> Answer:
        record, budget = prepared.record, prepared.budget
        encoding = cast(Encoding, prepared.encoded)
        if self.shares_time(budget) and (request := self.request_for(record.data, encoding)):
            return best_of(record, [self.by_all_operators(request, weights, key, budget)])
        return best_of(record, self.search_alone(record.data, encoding, weights, key, budget))

    def by_all_operators(
        self,
        request: Request,
        weights: KernelWeights,
        key: Keys,
        budget: Budget,
        chooser: Chooser | None = None,
    ) -> ProgramAnswer:
        """By default the chooser is that of the `weights`, or the bandit if they have none."""
        network = weights.hidden if weights.hidden.size and self.chooser == "network" else None
        chooser = chooser or (Chooser(greed=0) if self.chooser == "uniform" else Chooser(network))

        def begin(encoding: Encoding, count: int) -> list["Search"]:
            return self.begin_searches(encoding, weights, keys.repeat(key, count), budget)

        return solving.solve(request, budget, int(key[0]), begin, chooser)

    def search_alone(
        self, program: object, encoding: Encoding, weights: KernelWeights, key: Keys, budget: Budget
    ) -> list[ProgramAnswer]:
        own_keys = keys.repeat(key, self.tries or thread_count())
        searches = self.begin_searches(encoding, weights, own_keys, budget)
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

    # What is printed.

    def remark_on(self, answer: Answer) -> str:
        cost = "" if answer.cost is None else f", at a cost of {cost_as_text(answer.cost)}"
        details = details_of(answer.line)
        return f"{answer.line['status']}{cost}" + f"{';' if cost else ':'} {details}" * bool(
            details
        )

    def cost_line(self, record: Record, cost: Cost) -> str | None:
        if not isinstance(record.data, PseudoBoolean):
            return None
        return f"o {cost_as_text(cost)}\n" if record.data.has_objective else ""

    def printout(self, answer: Answer) -> Printout | None:
        line = answer.line
        if answer.record is None:
            is_opb = {"opb", "wbo"} & set(str(line["id"]).lower().split(".")[1:])
            return printout_of("gave_up") if is_opb else None
        if not isinstance(program := answer.record.data, PseudoBoolean):
            return None
        if answer.cost is None:
            return printout_of(line["status"], line=line)
        pairs = zip(program.names or (), cast(list[int], line["values"]), strict=True)
        words = [name if value else f"-{name}" for name, value in pairs]
        lines = (f"v {' '.join(words[at : at + 10])}\n" for at in range(0, len(words), 10))
        status = line["status"] if program.has_objective else "feasible"
        return printout_of(status, "".join(lines), line)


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
            return printout_of(answer.line["status"], line=answer.line)
        values = "".join(map(str, cast(list[int], answer.line["values"])))
        return printout_of(answer.line["status"], f"v {values}\n", answer.line)
