"""Judging a given answer to a binary program, and starting from one."""

import copy
import logging
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from openlm.core.anytime import AnswerFiles, Judgement
from openlm.core.errors import InputError
from openlm.core.problem import Line, Record
from openlm.files.sources import Source
from openlm.problems.programs import solutions
from openlm.problems.programs.program import BinaryProgram
from openlm.problems.programs.tolerance import TOLERANCE, Reals

log = logging.getLogger(__name__)


class BinaryAnswerFiles(AnswerFiles):
    max_changes: int | None

    def read_answer(self, source: Source) -> Line:
        return solutions.read_solution(source)

    def answer_text(self, line: Line, suffix: str) -> str:
        return solutions.solution_text(line)

    def judge(self, record: Record, answer: object) -> Judgement:
        program = record.data
        x, names = _bits_in(answer, program)
        x = np.nan_to_num(x)
        for at in np.flatnonzero((x != 0) & (x != 1))[:1]:
            return Judgement(f"{names[at]} is {x[at]:.10g}, and must be 0 or 1", None)
        for row in np.flatnonzero(program.violated(x) & ~program.is_soft)[:1]:
            return Judgement(f"row[{row}] is hard, and does not hold", None)
        cost = program.cost(x)
        return Judgement("its cost is past the program's limit" if cost is None else None, cost)

    def starting_from(self, record: Record, answer: object) -> Record:
        start, names = _bits_in(answer, record.data)
        for at in np.flatnonzero((start != 0) & (start != 1) & ~np.isnan(start))[:1]:
            raise InputError(f"in the start, {names[at]} is {start[at]:.10g}, and must be 0 or 1")
        self.warn_of_fault(record, start)
        return replace(record, data=_starting_at(record.data, start, self.max_changes))

    def warn_of_fault(self, record: Record, start: Reals) -> None:
        if not np.isnan(start).any() and (fault := self.judge(record, start).fault) is not None:
            log.warning("The start is no solution, so one near it is looked for: %s", fault)


def _bits_in(answer: object, program: BinaryProgram) -> tuple[Reals, list[str]]:
    """Its values, of which those that are nearly whole are rounded, and the variables' names."""
    names = solutions.names_or_numbers(program.names, program.variables)
    x = solutions.values_in(answer, names)
    return np.where(abs(x - x.round()) <= TOLERANCE, x.round(), x), names


def _starting_at(given: BinaryProgram, start: Reals, max_changes: int | None) -> BinaryProgram:
    """`start` is NaN where it is open. A last row counts the changes, if they are limited."""
    program = copy.copy(given)
    program.start, program.max_changes = start, max_changes
    if max_changes is not None:
        vars(program).pop("allowed_sums", None)
        changes = (start == 0).astype(np.float64) - (start == 1)
        program.matrix = vstack([given.matrix, csr_array(changes[None])], "csr")
        program.lower = np.append(given.lower, -np.inf)
        program.upper = np.append(given.upper, max_changes - (start == 1).sum())
        program.is_soft, program.weights = (
            np.append(given.is_soft, False),
            np.append(given.weights, 0),
        )
    return program
