"""What is asked of a binary program, whose soft rows the complete solvers do not know."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from openlm.core.budget import Cost
from openlm.core.problem import Line
from openlm.kernels.programs.rows import Assignment, Encoding, ProgramAnswer
from openlm.problems.mixed.excuses import Excuses, fits_in_floats
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.program import checked_already
from openlm.problems.mixed.request import Request
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.tolerance import Reals


@dataclass(frozen=True)
class _Form(ZeroOne):
    """The local search has the binary program itself."""

    excuses: Excuses = field(kw_only=True)
    encoded: Encoding = field(kw_only=True)

    @property
    def encoding(self) -> Encoding:
        return self.encoded

    def values_of(self, bits: Assignment) -> Reals:
        return self.excuses.completed(bits)

    def bits_of(self, x: Reals) -> Assignment:
        return super().bits_of(x[: self.program.variables])


@dataclass(frozen=True)
class BinaryRequest(Request):
    """Its answers are to the binary program, and have that one's exact costs."""

    excuses: Excuses = field(kw_only=True)
    encoding: Encoding = field(kw_only=True)

    @classmethod
    def of(cls, given: BinaryProgram, encoding: Encoding) -> "BinaryRequest":
        excuses, start = Excuses(given), given.start
        if start is not None:
            start = np.append(start, np.full(len(excuses.linear.costs) - len(start), np.nan))
        return cls(checked_already(excuses.linear), start, excuses=excuses, encoding=encoding)

    def model(self) -> Model:
        return Model(self.program, self.excuses)

    def cost(self, values: ArrayLike) -> Cost | None:
        return self.excuses.given.cost(values)

    def exact_cost(self, x: Reals) -> Cost | None:
        given = self.excuses.given
        return given.cost(x[: given.variables])

    def name_of_row(self, row: int) -> str:
        hard = self.excuses.hard
        if row == len(hard) - 1 and self.excuses.given.max_changes is not None:
            return "max_changes"
        if row < len(hard):
            return f"row[{hard[row]}]"
        return "the limit on the cost"  # any other row has an excuse, unless that limit bars it

    @cached_property
    def form(self) -> ZeroOne:
        given = self.excuses.given
        return _Form(self.program.linear, given, None, excuses=self.excuses, encoded=self.encoding)

    @cached_property
    def valid_start(self) -> Reals | None:
        start = self.excuses.given.valid_start()
        return None if start is None else self.excuses.completed(start)

    def answer(
        self,
        x: Reals | None,
        is_proved: bool = False,
        bound: float | None = None,
        notes: Line | None = None,
    ) -> ProgramAnswer:
        given = self.excuses.given
        answer = super().answer(x, is_proved, bound if fits_in_floats(given) else None, notes)
        notes = {key: value for key, value in answer.notes.items() if key != "names"}
        values = None if x is None else x[: given.variables].astype(np.uint8)
        return replace(answer, values=values, notes=notes)
