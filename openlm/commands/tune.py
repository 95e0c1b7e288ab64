"""`openlm tune`: a policy for the instances in a folder."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import cast

import torch

from openlm.commands import solve_flags as flags
from openlm.core import clock, stop
from openlm.core.anytime import anytime_of
from openlm.core.budget import Budget
from openlm.core.building import locate
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.problem import fields_of, with_fields
from openlm.core.task import Task
from openlm.experiment.solve import strategy_of
from openlm.experiment.tune import Comparison, Tuned, tune
from openlm.problems.reading import open_input, records_of
from openlm.runs import ckpt, devices, outputs
from openlm.runs.console import print_line, progress_bar

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    budget = Budget(args.time_limit)  # it includes reading the files
    devices.keep_freed_memory()
    flags.check_flags(args)
    output: Path = args.output.expanduser()
    for module in args.imports:
        locate(module)
    kind = None if args.task is None else flags.named_task(args.task)
    with open_input(kind, args.file) as given:
        kind = flags.task_of(given, kind, args)
        if anytime_of(kind) is None:
            raise InputError(f"task={kind.name} is no search, so train it with openlm train")
        setup = flags.setup_for(kind, flags.solver_of(kind, args), args, has_budget=True)
        unread = records_of(setup.task, given, for_policy=True)
        outputs.check_named(output, flags.inputs_of(args, unread))
        records = list(unread)
    threads = torch.get_num_threads()
    cores = "one thread" if threads == 1 else f"{threads} threads"
    log.info("Tuning for task=%s on %d instances, with %s", kind.name, len(records), cores)

    with progress_bar() as bar, stop.deferring():
        row = bar.add_task("Tuning", total=round(args.time_limit), note="")

        def show(note: str) -> None:
            bar.update(row, completed=min(args.time_limit, clock.now() - budget.started), note=note)

        tuned = tune(setup, records, budget, flags.seed_of(args), show)
        bar.update(row, completed=round(args.time_limit), note="seconds")
    unchecked = outputs.unused(output.with_suffix(".unchecked.ckpt"))
    if (comparison := tuned.comparison) is None:
        _save(unchecked, tuned, tuned.candidate, args)
        log.warning("No comparison was made. The policy so far is in %s", unchecked)
        stop.raise_if_stopped()
        return 1
    print_line(
        f"{tuned.generations} generations, on searches of up to {tuned.search_seconds:.2g} s."
    )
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
    recipe = {"tuned_from": args.ckpt or "bundled", "seed": flags.seed_of(args)}
    ckpt.save(path, ckpt.TrainedPolicy(_without_racing(tuned.start.task), network), recipe)


def _without_racing(task: Task) -> Task:
    """The fields that solving within a budget has set go back to their defaults."""
    defaults = fields_of(task)
    left_open = [name for name in defaults if getattr(task, name) is None]
    names = *strategy_of(task).task_defaults, *left_open
    return with_fields(task, **{name: defaults[name] for name in names})
