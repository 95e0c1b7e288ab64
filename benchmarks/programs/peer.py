"""python peer.py JOB: one other solver on one .mps file, in a process that has nothing of ours.

JOB is JSON, and so is the file that it names for the result. Reading is not timed.
"""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    solver: str
    setting: str
    path: str  # its variables are x0, x1 and so on
    seconds: float
    seed: int
    threads: int
    result: str


def save(job: Job, values: dict[str, float], history: list[tuple[float, float]]) -> None:
    in_order = [values.get(f"x{number}", 0) for number in range(len(values))]
    partial = Path(job.result + ".partial")
    partial.write_text(json.dumps({"values": in_order, "history": history}))
    partial.replace(job.result)


def highs(job: Job) -> None:
    import highspy

    solver = highspy.Highs()
    options = {"output_flag": False, "mip_rel_gap": 0.0, "time_limit": float(job.seconds)}
    options |= {"random_seed": job.seed, "threads": job.threads}
    options |= {"mip_heuristic_effort": 0.5} if job.setting == "heuristics" else {}
    for option, value in options.items():
        solver.setOptionValue(option, value)
    solver.readModel(job.path)
    names, history, started = solver.getLp().col_names_, [], time.monotonic()

    def keep(event: highspy.HighsCallbackEvent) -> None:
        if (seconds := time.monotonic() - started) <= job.seconds:  # it may overrun by far
            history.append((seconds, event.data_out.objective_function_value))
            save(job, dict(zip(names, event.data_out.mip_solution, strict=True)), history)

    solver.cbMipImprovingSolution += keep
    solver.run()


def scip(job: Job) -> None:
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(job.path)
    if job.setting == "heuristics":
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.AGGRESSIVE)
    model.setParams({"limits/time": job.seconds, "randomization/randomseedshift": job.seed})
    model.optimize()
    if model.getNSols():
        save(job, {x.name: model.getVal(x) for x in model.getVars()}, [])


def cp_sat(job: Job) -> None:
    from ortools.linear_solver.python import model_builder

    model = model_builder.Model()
    model.import_from_mps_file(job.path)
    solver = model_builder.Solver("sat")
    solver.set_time_limit_in_seconds(job.seconds)
    workers = 8 if job.setting == "8 workers" else job.threads
    solver.set_solver_specific_parameters(f"num_workers:{workers} random_seed:{job.seed}")
    if solver.solve(model).name in ("OPTIMAL", "FEASIBLE"):
        save(job, {x.name: solver.value(x) for x in model.get_variables()}, [])


def local_mip(job: Job) -> None:
    import localmip_py

    solver, written = localmip_py.LocalMIP(), Path(job.result + ".sol")
    solver.set_model_file(job.path)
    solver.set_sol_path(str(written))
    solver.set_time_limit(job.seconds)
    solver.set_random_seed(job.seed + 1)
    solver.set_log_obj(False)
    solver.run()
    if solver.is_feasible():
        model = solver.get_model_manager()
        names = [model.var(number).name for number in range(model.var_num)]
        save(job, dict(zip(names, solver.get_solution(), strict=True)), [])


SOLVERS = {"HiGHS": highs, "SCIP": scip, "CP-SAT": cp_sat, "Local-MIP": local_mip}

if __name__ == "__main__":
    given = Job(**json.loads(sys.argv[1]))
    SOLVERS[given.solver](given)
