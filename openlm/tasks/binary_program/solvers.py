"""The peers of the policy: a hand-made weighting search, and two complete solvers."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from openlm.core import clock, stop
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget, Cost
from openlm.core.errors import InputError, import_extra
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.kernels.programs.controls import NUM_CONTROLS
from openlm.kernels.programs.rows import Assignment, Encoding, ProgramAnswer
from openlm.problems.mixed import solving
from openlm.problems.mixed.binary_request import BinaryRequest
from openlm.problems.mixed.request import Request
from openlm.problems.programs.settings import USUAL_FEATURES
from openlm.problems.programs.tolerance import TOLERANCE
from openlm.search.programs.batch import ProgramBatch
from openlm.tasks.binary_program.linear import LinearModel, linear_model
from openlm.tasks.binary_program.task import BinaryPrograms, search_in_kernel

_POLL = 0.02  # seconds


class Weighting(Solver):
    """The policy's search, with the hand-made rule and controls that training starts from.

    It takes the flip that gains most, both for its cost and net of it. It avoids the last few
    variables that moved, and prefers older ones.
    """

    task_name = "binary_program"

    def solve(
        self, context: Context[BinaryPrograms], batch: Batch[ProgramBatch]
    ) -> list[ProgramAnswer]:
        task = replace(context.task, features=USUAL_FEATURES)
        searches = search_in_kernel(task, [hand_made_rule], batch.instances, batch.noise)
        return [one.answer() for one in searches]


def hand_made_rule(levels: Tensor) -> Tensor:
    gain_per_cost, net_gain, idleness, *_ = levels.unbind(-1)
    is_tabu = 16 * (idleness == 0) + 8 * (idleness <= 1)
    logits = 2 * gain_per_cost + net_gain + 0.25 * idleness - is_tabu
    return torch.nn.functional.pad(logits[..., None], (0, NUM_CONTROLS))


@dataclass(frozen=True)
class _Run:
    """What CP-SAT is given for one program. It calls these from a thread of its own."""

    model: LinearModel
    seed: int
    seconds: float
    must_stop: Callable[[], bool]
    on_solution: Callable[[np.ndarray], None]  # with the values of all the model's columns


@dataclass
class _Complete(Solver):
    """All tries at a program share one run. It uses as many threads as torch does."""

    time_limit: Annotated[float, Setting("The seconds for each program.", low=0)] = 10

    task_name = "binary_program"
    takes_search_steps = False

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def solve(self, context: Context, batch: Batch[ProgramBatch]) -> list[ProgramAnswer]:
        programs = batch.instances
        answers: dict[int, ProgramAnswer] = {}
        for number, key in zip(programs.problem.tolist(), batch.noise.keys.tolist(), strict=True):
            if number not in answers:
                answers[number] = self.answer_to(programs, number, key % 2**31)
                context.advance(1)
        return [answers[number] for number in programs.problem.tolist()]

    @abstractmethod
    def answer_to(self, programs: ProgramBatch, number: int, seed: int) -> ProgramAnswer: ...


class HiGHS(_Complete):
    """Branch and cut, in floating point. It claims no proof where that is too coarse for one."""

    def answer_to(self, programs: ProgramBatch, number: int, seed: int) -> ProgramAnswer:
        if not isinstance(request := programs.sources[number], Request):
            program, encoding = programs.binary_program(number)
            if (answer := _obvious(encoding)) is not None:
                return answer
            request = BinaryRequest.of(program, encoding)
        return solving.solve(request, programs.budget or Budget(self.time_limit), seed, None)


def _obvious(encoding: Encoding) -> ProgramAnswer | None:
    if encoding.is_refuted or not len(encoding.rows.kinds):
        return ProgramAnswer(None if encoding.is_refuted else encoding.first_values, 0, True)
    return None


@dataclass
class CPSAT(_Complete):
    """OR-Tools' CP-SAT, which is built for eight workers or more."""

    local_search_only: Annotated[
        bool, Setting("Whether it runs its local search, ViolationLS, and nothing else.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._cp_model = import_extra("ortools.sat.python.cp_model", "cpsat", "solver=cpsat")

    def answer_to(self, programs: ProgramBatch, number: int, seed: int) -> ProgramAnswer:
        program, encoding = programs.binary_program(number)
        if (answer := _obvious(encoding)) is not None:
            return answer
        budget = programs.budget or Budget(self.time_limit)
        started = clock.now()
        best: Assignment | None = None
        improvements: list[tuple[float, Cost]] = []
        last_is_valid = True
        is_abandoned = threading.Event()

        def on_solution(columns: np.ndarray) -> None:
            nonlocal best, last_is_valid
            values = (np.asarray(columns)[: program.variables] > 0.5).astype(np.uint8)
            cost = program.cost(values)  # within its tolerances, a solver may be wrong
            last_is_valid = cost is not None
            if cost is None:
                return
            if not improvements or program.sign * (cost - improvements[-1][1]) < 0:
                best = values
                improvements.append((clock.now() - started, cost))

        seconds = max(0.0, budget.seconds_left)
        given = _Run(linear_model(encoding), seed, seconds, is_abandoned.is_set, on_solution)
        announced = 0
        # This thread stays free to heed signals. An answer in hand is worth waiting for the other.
        with stop.interruptible(False), ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.run, given)
            try:
                while not budget.is_spent and wait([running], _POLL).not_done:
                    for _, cost in improvements[announced:]:
                        budget.on_cost(cost)
                        announced += 1
            finally:
                is_abandoned.set()
        is_proved = running.result() and last_is_valid
        if improvements:  # whole costs are exact, and others hold within the tolerance
            error = encoding.cost_error
            has_fractions = np.float64 in (program.costs.dtype, program.weights.dtype)
            dearest = max(abs(program.costs).max(initial=0), program.weights.max(initial=0))
            size = max(abs(float(improvements[-1][1])), dearest)
            is_proved &= bool(error <= TOLERANCE * size if has_fractions else error < 0.25)
        return ProgramAnswer(best, 0, is_proved, improvements)

    def run(self, given: _Run) -> bool:
        """Whether it has proved that its last solution is optimal, or that there is none."""
        cp_model, linear = self._cp_model, given.model
        model = cp_model.CpModel()
        for _ in linear.costs:
            model.proto.variables.add().domain.extend([0, 1])
        starts, columns, data = (
            x.tolist() for x in (linear.matrix.indptr, linear.matrix.indices, linear.matrix.data)
        )
        for row, lower in enumerate(linear.lower.tolist()):
            constraint = model.proto.constraints.add().linear
            constraint.vars.extend(columns[starts[row] : starts[row + 1]])
            constraint.coeffs.extend(data[starts[row] : starts[row + 1]])
            constraint.domain.extend([lower, cp_model.INT_MAX])
        costly = np.flatnonzero(linear.costs)
        model.proto.objective.vars.extend(costly.tolist())
        model.proto.objective.coeffs.extend(linear.costs[costly].tolist())
        if problem := model.validate():
            raise InputError(f"CP-SAT refuses this program: {problem[:200]}")

        solver = cp_model.CpSolver()
        solver.parameters.max_time_in_seconds = min(given.seconds, 1e9)
        solver.parameters.num_workers = torch.get_num_threads()
        solver.parameters.random_seed = given.seed
        solver.parameters.use_ls_only = self.local_search_only
        solver.parameters.absolute_gap_limit = 0  # its gap is in floats, which round large costs
        # With coefficients past 32 bits, its presolve has cut off the optimum of random programs.
        solver.parameters.cp_model_presolve = bool(abs(linear.matrix.data).max(initial=0) < 2**30)
        solver.parameters.catch_sigint_signal = False

        class Listener(cp_model.CpSolverSolutionCallback):  # type: ignore[name-defined]
            def on_solution_callback(self) -> None:
                given.on_solution(np.array(list(self.response_proto.solution)))

        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(solver.solve, model, Listener())
            while wait([running], _POLL).not_done:
                if given.must_stop():
                    solver.stop_search()
        return running.result() in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
