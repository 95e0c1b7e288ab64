"""Mixed-integer programs: reading them and their answers, and spending a budget on one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np

from openlm.core.anytime import Answer, Judgement, Runner
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.keys import Keys
from openlm.core.problem import Record
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, NETWORK_RUNS
from openlm.files.sources import Source
from openlm.kernels.programs.rows import Encoding, ProgramAnswer
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.mixed.binary_problem import ProgramProblem
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.program import MixedIntegerProgram, checked_already
from openlm.problems.mixed.request import Request
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.problems.programs.binary import read_linear
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.lp import read_lp
from openlm.problems.programs.solutions import values_in
from openlm.problems.programs.tolerance import Reals
from openlm.problems.programs.tries import best_of


@dataclass(frozen=True)
class MixedProblem(ProgramProblem):
    """`task=mip`, without its generator and its tensors. A record's data is a `Request`."""

    family: Annotated[
        str,
        Setting(
            "The kind of generated programs. The last four need more than the local search.",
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
        is_policy = runner.solver is None or runner.solver.uses_policy
        searches_alone = runner.makes_steps and not (is_policy and self.shares_time(budget))
        if not searches_alone or record.data.zero_one().is_exact:
            yield from super().answers_within(record, budget, runner)
            return
        # The costs that the search knows are only near the true ones.
        quiet = replace(budget, on_cost=lambda cost: None)
        for answer in super().answers_within(record, quiet, runner):
            if answer.cost is not None:
                budget.on_cost(answer.cost)
            yield answer

    def answer_at_start(self, record: Record) -> Answer:
        return best_of(record, [record.data.answer(record.data.valid_start)])

    def encoded(self, record: Record) -> None:  # type: ignore[override]
        return None  # a request keeps its own

    def request_for(self, program: Request, encoding: Encoding | None) -> Request:  # type: ignore[override]
        return program

    def search_alone(
        self, program: object, encoding: Encoding, weights: KernelWeights, key: Keys, budget: Budget
    ) -> list[ProgramAnswer]:
        request = cast(Request, program)
        answers = super().search_alone(request, request.zero_one().encoding, weights, key, budget)
        return list(map(request.from_zero_one, answers))

    # Answers.

    def judge(self, record: Record, answer: object) -> Judgement:
        program = record.data.program
        x = np.nan_to_num(_values_in(answer, program))
        return Judgement(program.fault(x), program.cost(x))

    def starting_from(self, record: Record, answer: object) -> Record:
        program = record.data.program
        self.warn_of_fault(record, start := _values_in(answer, program))
        return replace(record, data=Request(program, start, self.max_changes))


def _values_in(answer: object, program: MixedIntegerProgram) -> Reals:
    return values_in(answer, list(map(program.linear.name_of, range(program.variables))))
