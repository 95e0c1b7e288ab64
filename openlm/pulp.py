"""OpenLM as a solver for PuLP: `problem.solve(OpenLMSolver(timeLimit=10))`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from scipy.sparse import csr_array

from openlm.api.evaluating import predict
from openlm.core.errors import InputError, import_extra
from openlm.search import MixedIntegerProgram

if TYPE_CHECKING:
    import pulp
else:
    pulp = import_extra("pulp", "pulp", "openlm.pulp")

# As with PuLP's own solvers, the first is "Optimal" for any solution, and the second says which.
_STATUSES = {
    "optimal": (pulp.LpStatusOptimal, pulp.LpSolutionOptimal),
    "feasible": (pulp.LpStatusOptimal, pulp.LpSolutionIntegerFeasible),
    "unsatisfiable": (pulp.LpStatusInfeasible, pulp.LpSolutionInfeasible),
    "unbounded": (pulp.LpStatusUnbounded, pulp.LpSolutionUnbounded),
    "gave_up": (pulp.LpStatusNotSolved, pulp.LpSolutionNoSolutionFound),
}


class OpenLMSolver(pulp.LpSolver):
    """After a solve, `line` has all that `openlm.predict` has returned, such as the bound.

    Args:
        mip: If false, no variable need be whole.
        msg: Whether to print the status, the cost and the bound at the end.
        timeLimit: In seconds.
        warmStart: Whether to start from the values that the variables have.
        maxChanges: The most whole variables that may differ from that start.
        ckpt: A policy from `openlm tune`, in place of the bundled one.
        seed: Of the search.
    """

    name = "OpenLM"

    def __init__(
        self,
        mip: bool = True,
        msg: bool = True,
        timeLimit: float = 10,
        warmStart: bool = False,
        maxChanges: int | None = None,
        ckpt: str | Path = "bundled",
        seed: int = 0,
    ) -> None:
        super().__init__(mip=mip, msg=msg, timeLimit=timeLimit)
        self.warmStart, self.maxChanges, self.ckpt, self.seed = warmStart, maxChanges, ckpt, seed
        self.line: dict[str, object] = {}

    def available(self) -> bool:
        return True

    def actualSolve(self, lp: "pulp.LpProblem") -> int:
        variables = lp.variables()
        start = {x.name: x.varValue for x in variables if x.varValue is not None}
        (line,) = predict(
            "mip",
            _program_of(lp, self.mip),
            time_limit=self.timeLimit,
            start=start if self.warmStart else None,
            max_changes=self.maxChanges,
            seed=self.seed,
            settings={"ckpt_path": str(self.ckpt)},
        )
        for variable, value in zip(
            variables, line["values"] or [None] * len(variables), strict=True
        ):
            variable.varValue = value
        status, solution_status = _STATUSES[line["status"]]
        lp.assignStatus(status, solution_status)
        self.line = line
        if self.msg:
            shown = (
                key for key in ("status", "cost", "bound", "reason") if line.get(key) is not None
            )
            print("OpenLM:", ", ".join(f"{key} {line[key]}" for key in shown))
        return int(status)


def _program_of(lp: "pulp.LpProblem", has_whole: bool) -> MixedIntegerProgram:
    if lp.sos1 or lp.sos2:
        raise InputError("the problem has special ordered sets, and must be linear")
    variables, rows = lp.variables(), lp.constraints()
    places = {x.name: at for at, x in enumerate(variables)}
    entries = [(at, places[x.name], a) for at, row in enumerate(rows) for x, a in row.items()]
    at_rows, at_columns, coefficients = zip(*entries, strict=True) if entries else ((), (), ())
    return MixedIntegerProgram(
        [lp.objective.get(x, 0) for x in variables],
        csr_array((coefficients, (at_rows, at_columns)), (len(rows), len(variables))),
        [-math.inf if row.sense == pulp.LpConstraintLE else -row.constant for row in rows],
        [math.inf if row.sense == pulp.LpConstraintGE else -row.constant for row in rows],
        integrality=[has_whole and x.cat == pulp.LpInteger for x in variables],
        bounds=(
            [-math.inf if x.lowBound is None else x.lowBound for x in variables],
            [math.inf if x.upBound is None else x.upBound for x in variables],
        ),
        constant=lp.objective.constant,
        maximize=lp.sense == pulp.LpMaximize,
        names=[x.name for x in variables],
        row_names=[row.name or f"row {at + 1}" for at, row in enumerate(rows)],
    )
