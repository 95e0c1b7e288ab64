"""Mixed-integer programs: reading them and their answers, and spending a budget on one."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from openlm.core import keys
from openlm.core.anytime import Answer, AnswerFiles, Judgement, Prepared, Runner
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.keys import Keys
from openlm.core.problem import Line, Record
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, NETWORK_RUNS
from openlm.files.sources import Source
from openlm.kernels.programs.rows import Encoding, ProgramAnswer
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.mixed import solutions, solving
from openlm.problems.mixed.choosing import Chooser
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.program import MixedIntegerProgram, checked_already
from openlm.problems.mixed.request import Request
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.problems.programs.binary import read_linear
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.lp import read_lp
from openlm.problems.programs.problem import ProgramProblem, Tries

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MixedProblem(ProgramProblem, AnswerFiles):
    """`task=mip`, without its generator and its tensors. A record's data is a `Request`."""

    family: Annotated[
        str,
        Setting(
            "The kind of generated programs. The last three need more than the local search.",
            choices=tuple(FAMILIES),
            used_only_when=(GENERATING,),
        ),
    ] = "roster"
    seconds: Annotated[
        float | None,
        Setting(
            "The time of a try in a batch, for all the operators. null is the local search alone.",
            low=0,
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = 10
    max_changes: Annotated[
        int | None, Setting("The most whole variables that may differ from the start.", low=0)
    ] = None

    name = "mip"
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes

    def parse(self, source: Source) -> Iterator[Record]:
        request = Request(checked_already(read_linear(source) or read_lp(source)))
        yield Record(source.id, request.size, request)

    def adopt(self, value: object) -> Request:  # type: ignore[override]
        if not isinstance(value, MixedIntegerProgram):
            raise InputError(
                f"task=mip takes an openlm.search.MixedIntegerProgram, not a {type(value).__name__}"
            )
        return Request(value)

    def bundled_ckpt_for(self, record: Record) -> str:
        form = record.data.form
        suits = isinstance(form, ZeroOne) and is_covering(form.program)
        return "binary_program_covering" if suits else self.bundled_ckpt_name

    def with_training_effort(self, seconds: float) -> Self:
        return replace(super().with_training_effort(seconds), seconds=None)

    # Within a budget.

    def answers_within(self, record: Record, budget: Budget, runner: Runner) -> Iterator[Answer]:
        """A start that is a solution is the first answer, so that no interruption loses it."""
        request: Request = record.data
        self.check_has_start(request)
        if request.start is not None:
            yield _best_of(record, [request.answer(request.valid_start)])
        is_policy = runner.solver is None or runner.solver.uses_policy
        searches_alone = runner.makes_steps and not (is_policy and budget.seconds is not None)
        if not searches_alone or request.zero_one().is_exact:
            yield from super().answers_within(record, budget, runner)
            return
        # The costs that the search knows are only near the true ones.
        quiet = replace(budget, on_cost=lambda cost: None)
        for answer in super().answers_within(record, quiet, runner):
            if answer.cost is not None:
                budget.on_cost(answer.cost)
            yield answer

    def check_has_start(self, request: Request) -> None:
        if self.max_changes is not None and request.start is None:
            raise InputError("the most changes are counted from a start: give one")

    def encoded(self, record: Record) -> None:  # type: ignore[override]
        return None  # a request keeps its own

    def search(self, prepared: Prepared, weights: KernelWeights, key: Keys) -> Answer:
        request, budget = prepared.record.data, prepared.budget
        if budget.seconds is not None:
            return _best_of(prepared.record, [self.by_all_operators(request, weights, key, budget)])
        answers = self.search_alone(request.zero_one().encoding, weights, key, budget)
        return _best_of(prepared.record, list(map(request.from_zero_one, answers)))

    def by_all_operators(
        self,
        request: Request,
        weights: KernelWeights,
        key: Keys,
        budget: Budget,
        chooser: Chooser | None = None,
    ) -> ProgramAnswer:
        """By default the chooser is that of the `weights`, or the bandit if they have none."""
        chooser = chooser or Chooser(weights.hidden if weights.hidden.size else None)

        def begin(encoding: Encoding, count: int) -> list["Search"]:
            return self.begin_searches(encoding, weights, keys.repeat(key, count), budget)

        return solving.solve(request, budget, int(key[0]), begin, chooser)

    # Answers.

    def remark_on(self, answer: Answer) -> str:
        line, remark = answer.line, super().remark_on(answer)
        if "reason" in line:
            return f"{remark}: {line['reason']}"
        if line.get("gap"):
            return f"{remark}; the bound is {line['bound']:.10g}, a gap of {line['gap']:.2%}"
        return remark

    def read_answer(self, source: Source) -> Line:
        return solutions.read_solution(source)

    def answer_text(self, line: Line, suffix: str) -> str:
        return solutions.solution_text(line)

    def judge(self, record: Record, answer: object) -> Judgement:
        program = record.data.program
        x = np.nan_to_num(solutions.values_in(answer, program.linear))
        return Judgement(program.fault(x), program.cost(x))

    def starting_from(self, record: Record, answer: object) -> Record:
        program = record.data.program
        start = solutions.values_in(answer, program.linear)
        if not np.isnan(start).any() and (fault := program.fault(start)) is not None:
            log.warning("The start is no solution, so one near it is looked for: %s", fault)
        return replace(record, data=Request(program, start, self.max_changes))


def _best_of(record: Record, answers: Sequence[ProgramAnswer]) -> Answer:
    return Tries.verified(record.data, answers).answer(record)
