"""`solver=cadical`: the complete solver, through PySAT."""

import math
import subprocess
import sys
import tempfile
from array import array
from dataclasses import dataclass
from subprocess import PIPE
from typing import Annotated

import numpy as np
import torch
from numpy.typing import ArrayLike

from openlm.core import clock
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError, import_extra
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.problems.sat.formulas import Formula
from openlm.search import SearchTask
from openlm.search.problems import Answers, NogoodBatch

# PySAT cannot interrupt CaDiCaL, so it runs in a process of its own. That gets the clauses, each
# closed by a 0, and answers with the seconds and the verdict, and then the model.
_PROGRAM = """
import array, signal, sys, time
from pysat.solvers import Cadical195
getattr(signal, "alarm", int)(int(sys.argv[1]))  # it ends even if its parent is killed
solver, clause = Cadical195(), []
numbers = array.array("i", sys.stdin.buffer.read())
started = time.perf_counter()
for number in numbers:
    if number:
        clause.append(number)
    else:
        solver.add_clause(clause)
        clause = []
found = solver.solve()
answer = array.array("d", [time.perf_counter() - started, found, *(solver.get_model() or ())])
sys.stdout.buffer.write(answer.tobytes())
"""


@dataclass
class CaDiCaL(Solver):
    """It is deterministic, so all tries at a formula share one run. It makes no flips."""

    time_limit: Annotated[float, Setting("The seconds for each formula.", low=0)] = 60

    task_name = "sat"
    takes_search_steps = False

    def __post_init__(self) -> None:
        check_settings(self, "solver")
        import_extra("pysat.solvers", "sat", "solver=cadical")

    def solve(self, context: Context[SearchTask], batch: Batch[NogoodBatch]) -> Answers:
        task = context.task
        problems = batch.instances
        assignment = batch.instances.blank_assignments()
        seconds = np.zeros(len(problems))
        refuted = np.zeros(len(problems), bool)
        for number, rows in problems.groups():
            formula = problems.sources[number]
            started = clock.now()
            answer = self._run(problems, _numbers(formula, task.encode(formula).fixed))
            seconds[rows] = clock.now() - started if answer is None else answer[0]
            if answer is not None:
                model = np.array(answer[2:], np.int64)
                assignment[rows[:, None], model[model > 0] - 1] = 1
                refuted[rows] = not answer[1]
            context.advance(1)
        return Answers(
            torch.from_numpy(assignment),
            torch.zeros(len(problems), dtype=torch.int64),
            seconds=torch.from_numpy(seconds),
            proved_unsolvable=torch.from_numpy(refuted),
        )

    def _run(self, problems: NogoodBatch, numbers: bytes) -> "array[float] | None":
        budget = problems.budget or Budget(self.time_limit)
        alarm = math.ceil(min(max(0, budget.seconds_left), 10**6)) + 5
        command = [sys.executable, "-P", "-c", _PROGRAM, str(alarm)]
        with tempfile.TemporaryFile() as clauses:
            clauses.write(numbers)
            clauses.seek(0)
            with subprocess.Popen(
                command, stdin=clauses, stdout=PIPE, stderr=PIPE, start_new_session=True
            ) as process:
                try:
                    while budget.seconds_left > 0 and not problems.must_stop:
                        try:
                            out, err = process.communicate(timeout=0.05)
                        except subprocess.TimeoutExpired:
                            continue
                        if process.returncode:
                            raise InputError(
                                f"CaDiCaL ended with code {process.returncode}: "
                                f"{err.decode()[-300:]}"
                            )
                        return array("d", out)
                finally:
                    process.kill()
        return None


def _numbers(formula: Formula, fixed: ArrayLike | None) -> bytes:
    """The clauses as read, and a unit clause for each value that `task.simplify` has fixed."""
    numbers = np.insert(formula.literals, np.cumsum(formula.sizes), 0)
    if fixed is not None:
        values = np.asarray(fixed)
        known = np.flatnonzero(values >= 0)
        units = np.stack([(known + 1) * (2 * values[known] - 1), np.zeros_like(known)], 1)
        numbers = np.append(numbers, units)
    return numbers.astype(np.int32).tobytes()
