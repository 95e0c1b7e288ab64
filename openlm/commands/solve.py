"""`openlm solve`: answer a file's instances, and print the answers."""

import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from openlm.commands import solve_flags as flags
from openlm.core import stop
from openlm.core.abilities import Record
from openlm.core.anytime import Printout, plain_printout
from openlm.core.atomic import json_line
from openlm.core.budget import Budget
from openlm.core.building import locate
from openlm.core.errors import InputError, is_out_of_memory
from openlm.core.registry import is_built_in
from openlm.core.result import Result
from openlm.evaluation.driver import prediction_bytes
from openlm.evaluation.sets import StoredSet
from openlm.experiment.picture import save_picture
from openlm.experiment.setup import Setup
from openlm.experiment.solve import solve, strategy_of
from openlm.problems.reading import open_input, records_of
from openlm.runs import devices, outputs

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    started = Budget()  # a time limit includes reading the file
    devices.keep_freed_memory()
    flags.check_flags(args)
    for module in args.imports:
        locate(module)
    kind = None if args.task is None else flags.named_task(args.task)
    damaged: list[str] = []  # the files of a folder that could not be read
    try:
        with open_input(kind, args.file) as given:
            kind = flags.task_of(given, kind, args)
            solver = flags.solver_of(kind, args)
            budget = flags.budget_for(kind, solver, args, started)
            setup = flags.setup_for(kind, solver, args, has_budget=budget is not None)
            records = records_of(setup.task, given, setup.solver.uses_policy, damaged)
            if args.picture is not None:
                outputs.check_named(args.picture, flags.inputs_of(args, records))
            if budget is None:
                code = _answer_in_batches(setup, records, args)
            else:
                code = _answer_within_budget(setup, records, budget, args)
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise InputError(
                "out of memory: this instance is too large for this machine"
            ) from error
        raise
    return 2 if damaged else code


def _answer_in_batches(setup: Setup, records: Iterator[Record], args: Namespace) -> int:
    """A line for each instance, as in predictions.jsonl."""
    instances = StoredSet(setup.task, records, flags.seed_of(args))
    statuses = Counter[object]()
    for number, result in enumerate(setup.evaluation(scored=False).run(instances)):
        sys.stdout.buffer.writelines(prediction_bytes(result))
        count = len(result.batch.ids)
        if result.verdicts.solved.view(count, -1).any(1).all():
            statuses["solved"] += count
        else:
            statuses.update(line.get("status", "answered") for line in result.lines())
        if number == 0 and args.picture is not None:
            _draw(result, args.picture)
    sys.stdout.flush()
    print(", ".join(f"{count} {status}" for status, count in statuses.items()), file=sys.stderr)
    return 0 if statuses["solved"] == len(instances) else 1


def _answer_within_budget(
    setup: Setup, records: Iterator[Record], budget: Budget, args: Namespace
) -> int:
    """Each answer is printed as soon as it is final, however its search was stopped."""
    strategy = strategy_of(setup.task, setup.solver)
    # A user's subclass may write other lines than its base, so it gets plain JSON.
    has_own_output = is_built_in(type(setup.task))
    if has_own_output and strategy.only_one_instance is not None:
        records = _only_one(records, f"{args.file} {strategy.only_one_instance}")
    code, outranks_signal, picture = 0, False, args.picture
    on_progress = _print if has_own_output else lambda printout: None
    for answer in solve(setup, records, budget, flags.seed_of(args), on_progress):
        name = str(args.file) if answer.name is None else answer.name
        if has_own_output:
            printout = strategy.printout(name, answer.result, setup.solver)
        else:
            printout = plain_printout(name, answer.result)
        _print(printout)
        if picture is not None and answer.result is not None:
            _draw(answer.result, picture)
            picture = None
        code = max(code, printout.exit_code)
        outranks_signal = printout.outranks_signal
    if not outranks_signal:
        stop.raise_if_stopped()
    return code


def _print(printout: Printout) -> None:
    text = printout.answer
    sys.stdout.buffer.write(text.encode() if isinstance(text, str) else json_line(text))
    sys.stdout.flush()
    if printout.remarks:
        print(printout.remarks, file=sys.stderr)


def _only_one(records: Iterator[Record], refusal: str) -> Iterator[Record]:
    first = next(records)
    if next(records, None) is not None:
        raise InputError(refusal)
    yield first


def _draw(result: Result, path: Path) -> None:
    if save_picture(path, result.task, result.batch.instances, result.answers):
        log.info("%s shows %s", path, result.batch.ids[0])
    else:
        log.warning("--picture changes nothing here: this instance is too large, or has no picture")
