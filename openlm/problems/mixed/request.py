"""What is asked of one program, in the forms that its solvers need, and the answer to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from openlm.core.budget import Cost
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.kernels.programs.rows import ProgramAnswer
from openlm.problems.mixed.changes import Changes
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.program import MixedIntegerProgram, checked_already
from openlm.problems.mixed.zero_one import ZeroOne, zero_one
from openlm.problems.programs.tolerance import Reals


@dataclass(frozen=True)
class Request:
    """A program, and what its answer is to be near."""

    program: MixedIntegerProgram
    start: Reals | None = None  # NaN where it is open
    max_changes: int | None = None

    @property
    def size(self) -> int:
        return self.program.size

    @property
    def sign(self) -> int:
        return self.program.sign

    @property
    def names(self) -> list[str] | None:
        return self.program.names

    def cost(self, values: ArrayLike) -> Cost | None:
        """The verifier's, or None if they are no solution or change too much."""
        if self.start is not None and self.max_changes is not None:
            moved = abs(np.asarray(values, np.float64).round() - self.start.round()) > 0
            if moved[self.program.linear.is_whole].sum() > self.max_changes:
                return None
        return self.program.cost(values)

    def model(self) -> Model:
        return Model(self.to_solve)

    def exact_cost(self, x: Reals) -> Cost | None:
        """Of a solution of `to_solve`."""
        return self.program.cost(x[: self.program.variables])

    def name_of_row(self, row: int) -> str:
        return self.to_solve.linear.name_of_row(row)

    @cached_property
    def changes(self) -> Changes | None:
        if self.start is None or self.max_changes is None:
            return None
        return Changes(self.program.linear, self.start)

    @cached_property
    def to_solve(self) -> MixedIntegerProgram:
        """Its first variables are the program's."""
        if self.changes is None or self.max_changes is None:
            return self.program
        return checked_already(self.changes.at_most(self.max_changes))

    @cached_property
    def first_values(self) -> Reals | None:
        """The start, for `to_solve`."""
        if self.start is None:
            return None
        return self.start if self.changes is None else self.changes.extended(self.start)

    @cached_property
    def form(self) -> ZeroOne | str:
        """For the local search, or else why there is none."""
        try:
            return zero_one(self.to_solve.linear, self.first_values)
        except InputError as error:
            return str(error)

    def zero_one(self) -> ZeroOne:
        if isinstance(self.form, str):
            raise InputError(
                f"a local search alone cannot take this program, as {self.form}: use the policy "
                "with a time limit, or the solver highs"
            )
        return self.form

    @cached_property
    def valid_start(self) -> Reals | None:
        """For `to_solve`, with 0 for what is open, if that is a solution."""
        if self.first_values is None:
            return None
        x = np.nan_to_num(self.first_values)
        is_valid = self.to_solve.fault(x) is None
        return np.where(self.to_solve.linear.is_whole, x.round(), x) if is_valid else None

    def from_zero_one(self, found: ProgramAnswer) -> ProgramAnswer:
        """What a solver of the 0-1 form has found, or the start if that is better."""
        form, program = self.zero_one(), self.to_solve
        own = None if found.values is None else form.values_of(found.values)
        valid = [x for x in (own, self.valid_start) if x is not None and not program.fault(x)]
        best = min(valid, key=lambda x: program.sign * (program.cost(x) or 0), default=None)
        answer = self.answer(best, found.is_proved and form.is_exact and best is own)
        return replace(answer, steps=found.steps, improvements=found.improvements * form.is_exact)

    @property
    def allows_proofs(self) -> bool:
        return self.changes is None or self.changes.is_exact

    def answer(
        self,
        x: Reals | None,
        is_proved: bool = False,
        bound: float | None = None,
        notes: Line | None = None,
    ) -> ProgramAnswer:
        """`x` is a solution of `to_solve`. Its whole variables become Python's integers."""
        notes, given = {"bound": None, "gap": None, **(notes or {})}, self.program.linear
        notes["names"] = self.program.names
        is_proved &= self.allows_proofs
        if x is None:
            return ProgramAnswer(None, 0, is_proved, notes=notes | {"bound": bound})
        x = x[: len(given.costs)]
        values = x.astype(object)
        values[given.is_whole] = list(map(int, x[given.is_whole].round().tolist()))
        if (cost := self.exact_cost(x)) is not None and (is_proved or bound is not None):
            exact = cost if isinstance(cost, int) else float(cost)
            notes["bound"] = exact if is_proved or bound is None else bound
            notes["gap"] = 0.0 if is_proved or bound is None else gap_between(float(cost), bound)
        return ProgramAnswer(values, 0, is_proved, notes=notes)


def gap_between(cost: float, bound: float) -> float:
    """As a share of the larger of the two, so that a cost of 0 has one too."""
    return abs(cost - bound) / (max(abs(cost), abs(bound)) or 1)
