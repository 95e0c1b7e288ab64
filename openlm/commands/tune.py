"""`openlm tune`: a policy for the instances in a folder."""

import logging
import os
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
from openlm.core.task import Task, fields_of, with_fields
from openlm.evaluation.reading import open_input, records_of
from openlm.experiment.solve import strategy_of
from openlm.experiment.tune import Comparison, Tuned, tune
from openlm.runs import ckpt, devices
from openlm.runs.console import print_line, progress_bar

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    budget = Budget(args.time_limit)  # it includes reading the files
    devices.keep_freed_memory()
    flags.check_flags(args)
    output: Path = args.output.expanduser()
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"cannot write {output}: name a file in a folder that you may write to")
    for module in args.imports:
        locate(module)
    kind = None if args.task is None else flags.named_task(args.task)
    with open_input(kind, args.file) as given:
        kind = flags.task_of(given, kind, args)
        if anytime_of(kind) is None:
            raise InputError(f"task={kind.name} is no search, so train it with openlm train")
        setup = flags.setup_for(kind, flags.solver_of(kind, args), args, has_budget=True)
        records = list(records_of(setup.task, given, for_policy=True))
    threads = torch.get_num_threads()
    cores = "one thread" if threads == 1 else f"{threads} threads"
    log.info("Tuning for task=%s on %d instances, with %s", kind.name, len(records), cores)

    with progress_bar() as bar, stop.deferring():
        row = bar.add_task("Tuning", total=round(args.time_limit), note="")

        def show(note: str) -> None:
            bar.update(row, completed=min(args.time_limit, clock.now() - budget.started), note=note)

        tuned = tune(setup, records, budget, flags.seed_of(args), show)
        bar.update(row, completed=round(args.time_limit), note="seconds")
    if tuned.comparison is None:
        unchecked = output.with_suffix(".unchecked.ckpt")
        _save(unchecked, tuned, tuned.candidate, args)
        log.warning("No comparison was made. The policy so far is in %s", unchecked)
        stop.raise_if_stopped()
        return 1
    is_better = tuned.comparison.is_better
    _save(output, tuned, tuned.candidate if is_better else cast(Network, tuned.start.network), args)
    print_line(
        f"{tuned.generations} generations, on searches of up to {tuned.search_seconds:.2g} s."
    )
    print_line(_in_words(tuned.comparison))
    print_line(
        f"{output} holds the tuned policy. Use it with openlm solve FILE --ckpt {output}"
        if is_better
        else f"That does not show that it is better, so {output} holds the starting policy."
    )
    return 0


def _in_words(comparison: Comparison) -> str:
    searches = len(comparison.before)
    ties = searches - comparison.wins - comparison.losses
    mean = "higher" if comparison.after.mean() > comparison.before.mean() else "no higher"
    return (
        f"In {searches} pairs of searches on {comparison.instances} held-out instances, the tuned "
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
