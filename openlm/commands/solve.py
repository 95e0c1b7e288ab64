"""`openlm solve`: answer the instances of a file or a folder, and print the answers.

Torch is imported only where it is needed, which it is not for a formula or a program.
"""

import logging
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, cast

from omegaconf import OmegaConf

from openlm.commands import solve_flags as flags
from openlm.configuration.answering import build_runner
from openlm.configuration.composer import compose, options
from openlm.configuration.job import Job
from openlm.core import stop
from openlm.core.abilities import beams_by_default
from openlm.core.anytime import Answer, AnswerFiles, Anytime, Competition, Runner, cost_as_text
from openlm.core.atomic import json_line, write_text
from openlm.core.budget import MAX_FLIPS, Budget, Cost
from openlm.core.building import Settings, build
from openlm.core.errors import InputError, check_choice, check_int
from openlm.core.memory import keep_freed_memory
from openlm.core.problem import Record
from openlm.core.registry import is_built_in
from openlm.experiment import picture
from openlm.experiment.solve import solve
from openlm.files.sources import Input
from openlm.problems.reading import Records, open_input, records_of, starting_from
from openlm.runs import outputs

if TYPE_CHECKING:
    from openlm.core.result import Result
    from openlm.core.solver import Solver
    from openlm.experiment.setup import Setup

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    keep_freed_memory()
    _check_flags(args)
    task = flags.named_task(args)
    damaged: list[str] = []  # the files of a folder that could not be read
    with open_input(task if isinstance(task, type) else None, args.file) as given:
        task = task or flags.task_told_by(given, args)
        kind = flags.class_of(task)
        job = flags.job_of(task, args, _solver_of(args), args.device)
        if args.max_flips is not None and not issubclass(kind, Anytime):
            raise flags.not_for("max_flips", task, args.file)
        for flag in ("start", "output"):
            if vars(args)[flag] is not None and not issubclass(kind, AnswerFiles):
                raise flags.not_for(flag, task, args.file)
        budget = _budget_of(args, kind)
        job.has_budget = budget is not None and issubclass(kind, Anytime)
        with job.running():
            runner = _runner(job, given, args)
            solver = runner.solver
            if solver is not None and not issubclass(kind, Anytime):
                if solver.heeds_context_budget and beams_by_default(kind):
                    budget = budget or Budget()  # so that each answer is printed when it is found
                elif budget is not None and not solver.heeds_context_budget:
                    raise flags.not_for("time_limit", task, args.file)
            records = records_of(runner.task, given, solver is None or solver.uses_policy, damaged)
            _check_outputs(args, records)
            if budget is None:
                code = _answer_in_batches(cast("Setup", runner), records, args.picture)
            else:
                code = _answer_within_budget(runner, records, budget, args)
    return 2 if damaged else code


def _check_flags(args: Namespace) -> None:
    if args.max_flips is not None:
        check_int("--max-flips", args.max_flips, 0, MAX_FLIPS)
    if args.width is not None:
        check_int("--width", args.width, 1)
    if args.picture is not None:
        check_choice("the suffix of --picture", picture.format_of(args.picture), picture.FORMATS)
    if args.config_dir is not None and not args.config_dir.is_dir():
        raise InputError(f"--config-dir {args.config_dir} is no folder")
    flags.check_shared_flags(args)


def _check_outputs(args: Namespace, records: Records) -> None:
    if (args.start or args.output) and not records.is_one_file:
        raise InputError("--start and --output are for one instance, not for a folder")
    for output in filter(None, (args.picture, args.output)):
        outputs.check_named(output, [*flags.inputs_of(args, records), args.start])
    if args.picture and args.output and args.picture.resolve() == args.output.resolve():
        raise InputError("--picture and --output name the same file")


def _budget_of(args: Namespace, kind: type) -> Budget | None:
    """None if the instances are to be answered with the task's own tries and limits."""
    if args.time_limit is not None or args.max_flips is not None:
        return Budget(args.time_limit, args.max_flips)
    # A user's subclass has limits of its own, so it gets no default time from its base.
    has_default = is_built_in(kind) or args.start or args.output
    if issubclass(kind, Anytime) and kind.default_seconds is not None and has_default:
        return Budget(kind.default_seconds)
    return None


def _solver_of(args: Namespace) -> "Solver | None":
    """None leaves it to the task. A user's YAML file wins over a built-in solver of its name."""
    name = args.solver or ("beam" if args.width is not None else None)
    if name is None:
        return None
    from openlm.core.solver import Solver

    if args.config_dir is not None and (path := args.config_dir / f"solver/{name}.yaml").is_file():
        settings = cast(Settings, OmegaConf.to_container(OmegaConf.load(path), resolve=True))
    elif "." in name:
        settings = {"_target_": name}
    else:
        check_choice("--solver", name, options("solver"))
        settings = compose("evaluate", {"solver": name})["solver"]
    if args.width is not None:
        if "width" not in settings:
            raise InputError(f"--width is for a beam, not for --solver {name}")
        settings["width"] = args.width
    return build(Solver, {"solver": settings}, "solver")


def _runner(job: Job, given: Input, args: Namespace) -> Runner:
    if job.has_budget and args.picture is None:
        runner = build_runner(job, given)
    else:
        from openlm.configuration.evaluating import build_setup

        runner = build_setup(job, given)
    if args.max_flips is not None and not runner.makes_steps:
        log.warning("--max-flips changes nothing here: --solver %s makes no flips", args.solver)
    if (solver := runner.solver) is not None:
        if args.ckpt is not None and not solver.uses_policy:
            log.warning("--ckpt changes nothing here: --solver %s runs no network", args.solver)
        if args.seed is not None and solver.uses_policy and not cast("Setup", runner).sample:
            log.warning("--seed changes nothing here: the policy is greedy")
    return runner


def _answer_in_batches(setup: "Setup", records: Records, picture_path: Path | None) -> int:
    """A line for each instance, as in predictions.jsonl."""
    from openlm.evaluation.driver import prediction_bytes
    from openlm.evaluation.sets import StoredSet

    instances = StoredSet(setup.task, records, setup.seed)
    statuses = Counter[object]()
    for number, result in enumerate(setup.results(setup.evaluation(scored=False), instances)):
        sys.stdout.buffer.writelines(prediction_bytes(result))
        count = len(result.batch.ids)
        if result.verdicts.solved.view(count, -1).any(1).all():
            statuses["solved"] += count
        else:
            statuses.update(line.get("status", "answered") for line in result.lines())
        if number == 0 and picture_path is not None:
            _draw(result, picture_path)
    sys.stdout.flush()
    print(", ".join(f"{count} {status}" for status, count in statuses.items()), file=sys.stderr)
    return 0 if statuses["solved"] == len(instances) else 1


def _answer_within_budget(runner: Runner, records: Records, budget: Budget, args: Namespace) -> int:
    """Each answer is printed as soon as it is final, however its search was stopped."""
    # A user's subclass may write other lines than its base, so it gets plain JSON.
    task = runner.task if is_built_in(type(runner.task)) else None
    competition = task if isinstance(task, Competition) and records.is_one_file else None

    def on_cost(record: Record, cost: Cost) -> None:
        if competition is not None and (line := competition.cost_line(record, cost)) is not None:
            _print(line.encode())
        elif task is not None:
            _print(b"", f"{record.id}: cost {cost_as_text(cost)}")

    code, picture_path = 0, args.picture
    given = records if args.start is None else starting_from(runner.task, records, args.start)
    for answer in solve(runner, given, budget, on_cost):
        if competition is not None and (printout := competition.printout(answer)) is not None:
            _print(printout.text.encode(), printout.remarks)
            code = printout.exit_code
        else:
            remark = (
                "no search began"
                if answer.record is None
                else answer.line.get("status", "answered")
            )
            if isinstance(task, Anytime) and answer.record is not None:
                remark = task.remark_on(answer)
            _print(json_line(answer.line), f"{answer.line['id']}: {remark}")
            code = max(code, int(not answer.solved))
        if args.output is not None:
            _write(cast(AnswerFiles, runner.task), answer, args.output)
        if picture_path is not None and answer.result is not None:
            _draw(answer.result, picture_path)
            picture_path = None
    if code <= 1:  # a competition's verdict stands even after a signal
        stop.raise_if_stopped()
    return code


def _print(answer: bytes, remarks: str = "") -> None:
    sys.stdout.buffer.write(answer)
    sys.stdout.flush()
    if remarks:
        print(remarks, file=sys.stderr)


def _write(task: AnswerFiles, answer: Answer, path: Path) -> None:
    if not answer.solved:
        log.warning("There is no solution to write, so %s is left as it was", path)
    elif path.suffix.lower() in (".json", ".jsonl"):
        write_text(path, json_line(answer.line).decode())
    else:
        write_text(path, task.answer_text(answer.line, path.suffix.lower()))


def _draw(result: "Result", path: Path) -> None:
    if picture.save_picture(path, result.task, result.batch.instances, result.answers):
        log.info("%s shows %s", path, result.batch.ids[0])
    else:
        log.warning("--picture changes nothing here: this instance is too large, or has no picture")
