"""`openlm tune`: a policy for the instances in a folder."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import cast

import torch

from openlm.commands import solve_flags as flags
from openlm.configuration.evaluating import build_setup
from openlm.core import clock, stop
from openlm.core.anytime import Anytime
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.memory import keep_freed_memory
from openlm.core.network import Network
from openlm.core.problem import with_default_fields
from openlm.core.task import Task
from openlm.experiment.setup import Setup
from openlm.experiment.tune import Comparison, Tuned, tune
from openlm.experiment.tune_choosing import tune_choosing
from openlm.experiment.tune_routes import tune_routes
from openlm.problems.mixed.binary_problem import ProgramProblem
from openlm.problems.reading import Records, open_input, records_of
from openlm.routing.task import Routing
from openlm.runs import ckpt, outputs
from openlm.runs.console import print_line, progress_bar

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    keep_freed_memory()
    flags.check_shared_flags(args)
    task = flags.named_task(args)
    with open_input(task if isinstance(task, type) else None, args.file) as given:
        task = task or flags.task_told_by(given, args, searches_only=True)
        if not issubclass(kind := flags.class_of(task), Anytime):
            raise InputError(f"task={kind.name} is no search, so train it with openlm train")
        job = flags.job_of(task, args)
        job.has_budget = True
        with job.running():
            setup = build_setup(job, given)
            return _tune(setup, records_of(setup.task, given, for_policy=True), args)


def _tune(setup: Setup, unread: Records, args: Namespace) -> int:
    budget = Budget(args.time_limit)  # it includes reading the files
    output: Path = args.output.expanduser()
    outputs.check_named(output, flags.inputs_of(args, unread))
    records = list(unread)
    threads = torch.get_num_threads()
    cores = "one thread" if threads == 1 else f"{threads} threads"
    log.info("Tuning for task=%s on %d instances, with %s", setup.task.name, len(records), cores)

    with progress_bar() as bar, stop.deferring():
        row = bar.add_task("Tuning", total=round(args.time_limit), note="")

        def show(note: str) -> None:
            bar.update(row, completed=min(args.time_limit, clock.now() - budget.started), note=note)

        if isinstance(setup.task, Routing):
            tuned = tune_routes(setup, records, budget, show)
        elif isinstance(setup.task, ProgramProblem):
            tuned = tune_choosing(setup, records, budget, show)
        else:
            tuned = tune(setup, records, budget, show)
        bar.update(row, completed=round(args.time_limit), note="seconds")
    unchecked = outputs.unused(output.with_suffix(".unchecked.ckpt"))
    if (comparison := tuned.comparison) is None:
        _save(unchecked, tuned, tuned.candidate, args)
        log.warning("No comparison was made. The policy so far is in %s", unchecked)
        stop.raise_if_stopped()
        return 1
    print_line(tuned.work)
    print_line(_in_words(comparison))
    if comparison.is_better:
        _save(output, tuned, tuned.candidate, args)
        print_line(
            f"{output} holds the tuned policy. Use it with openlm solve FILE --ckpt {output}"
        )
        return 0
    if output.exists():
        print_line(f"That does not show that it is better, so {output} is left as it was.")
    else:
        _save(output, tuned, cast(Network, tuned.start.network), args)
        print_line(f"That does not show that it is better, so {output} holds the starting policy.")
    if comparison.wins > comparison.losses:
        _save(unchecked, tuned, tuned.candidate, args)
        print_line(f"More files may show a gain. The tuned policy is in {unchecked}.")
    return 0


def _in_words(comparison: Comparison) -> str:
    files = len(comparison.gains)
    ties = files - comparison.wins - comparison.losses
    mean = "higher" if comparison.gains.mean() > 0 else "no higher"
    return (
        f"Of {files} held-out instances, in {comparison.searches} pairs of searches, the tuned "
        f"policy won {comparison.wins}, tied {ties} and lost {comparison.losses} "
        f"(sign test, p = {comparison.p_value:.2g}). Its mean score was {mean}."
    )


def _save(path: Path, tuned: Tuned, network: Network, args: Namespace) -> None:
    recipe = {"tuned_from": args.ckpt or "bundled", "seed": args.seed or 0}
    ckpt.save(path, ckpt.TrainedPolicy(_without_racing(tuned.start.task), network), recipe)


def _without_racing(task: Task) -> Task:
    """The fields that this command has set go back to their defaults."""
    search = cast(Anytime, task)
    unset = [name for name in search.open_fields if getattr(task, name) is None]
    return with_default_fields(task, [*search.usual_fields(has_budget=True), *unset, "chooser"])
