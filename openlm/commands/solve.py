"""`openlm solve`: answer a file's instances with a trained policy."""

import sys
from argparse import Namespace
from collections import Counter

from openlm.core.errors import InputError, check_int, check_number
from openlm.core.solver import Context
from openlm.evaluation.sets import StoredSet, read_records
from openlm.files.atomic import json_line
from openlm.rollout.loop import rollout
from openlm.runs import ckpt, devices
from openlm.runs.ckpt import TrainedPolicy
from openlm.tasks.sat import competition, dimacs

DEFAULT_SECONDS = 60


def main(args: Namespace) -> int:
    check_int("--seed", args.seed, 0)
    devices.keep_freed_memory()
    if args.file.is_dir() and any(args.file.glob("*.cnf*")):
        raise InputError(
            f"{args.file} is a folder of formulas: name one, or run them all with "
            "openlm evaluate task=sat data.test_path=FOLDER"
        )
    is_cnf = dimacs.is_dimacs(args.file)
    task_name = "sat" if is_cnf else "openxor"
    trained = ckpt.load(ckpt.locate(args.ckpt, task_name))
    if trained.task.name != task_name:
        raise InputError(
            f"{args.file} needs a policy for task={task_name}, not {trained.task.name}"
        )
    return _solve_formula(args, trained) if is_cnf else _solve_instances(args, trained)


def _solve_instances(args: Namespace, trained: TrainedPolicy) -> int:
    if args.max_flips is not None or args.time_limit is not None:
        raise InputError(f"--max-flips and --time-limit are for CNF files, and {args.file} is none")
    task, device = trained.task, devices.single_device()
    instances = StoredSet(task, read_records(task, args.file, for_policy=True))
    context = Context(task, trained.network.to(device))
    statuses: Counter[str] = Counter()
    for batch in instances.batches(device):
        answers = rollout(context, batch.instances, batch.noise)
        lines = task.predictions(batch.instances, answers, task.verify(batch.instances, answers))
        for name, line in zip(batch.ids, lines, strict=True):
            sys.stdout.buffer.write(json_line({"id": name, **line}))
            statuses[line["status"]] += 1
    sys.stdout.flush()
    print(", ".join(f"{count} {status}" for status, count in statuses.items()), file=sys.stderr)
    return 0 if statuses["solved"] == len(instances) else 1


def _solve_formula(args: Namespace, trained: TrainedPolicy) -> int:
    seconds, max_flips = args.time_limit, args.max_flips
    if seconds is not None:
        check_number("--time-limit", seconds, 0)
    if max_flips is not None:
        check_int("--max-flips", max_flips, 0, competition.MAX_FLIPS)
    elif seconds is None:
        seconds = DEFAULT_SECONDS
    formula = dimacs.read_dimacs(args.file)
    model, remark = competition.find_model(formula, trained.network, args.seed, max_flips, seconds)
    print(f"c {remark}", file=sys.stderr)
    sys.stdout.writelines(f"{line}\n" for line in competition.result_lines(model))
    return 0 if model is None else 10
