"""Teaching a policy which operator pays on some mixed-integer programs, and how large a part."""

import copy
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from openlm.core import keys, stop
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.network import Network, build_network
from openlm.core.problem import Record
from openlm.experiment.setup import Setup
from openlm.experiment.tune import Comparison, Tuned, count_held_out, policy_for_most, tune
from openlm.networks.additive import Additive
from openlm.networks.choosing import Choosing
from openlm.problems.mixed.choosing import Chooser, Example
from openlm.problems.mixed.problem import MixedProblem
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.search.weights import Tabulating

_FOR_TABLE, _FOR_COMPARING = 0.3, 0.3  # shares of the time
_RUNS = 18  # to learn from
_ROUNDS = 3  # after each, the later runs choose by what has been learned
_CURIOUS = 1.0  # the greed of those runs
_STEPS, _LEARNING_RATE = 300, 0.02
_PULL = 12.0  # toward the first weights, beside a loss that is summed over the examples


def tune_choosing(
    setup: Setup, records: Sequence[Record], budget: Budget, on_progress: Callable[[str], None]
) -> Tuned:
    """Evolve the local search if the programs have one, fit the chooser, and compare whole runs."""
    start, held_out = policy_for_most(setup, records), count_held_out(len(records))
    if type(start.network) not in (Additive, Choosing):
        raise InputError("only model=additive has a chooser: add --task binary_program")
    seconds, candidate, work = max(0.0, budget.seconds_left), start.network, ""
    shuffled = random.Random(setup.seed).sample(list(records), len(records))
    training = shuffled[held_out:]
    if len(training) >= 2 and all(isinstance(x.data.form, ZeroOne) for x in training):
        # It holds out files of its own, so that those of the last comparison decide nothing here.
        table = tune(start, training, Budget(_FOR_TABLE * seconds), on_progress, is_final=False)
        pays = table.comparison is not None and bool(table.comparison.gains.mean() > 0)
        candidate = table.candidate if pays else candidate
        work = f"The local search's new table was {'kept' if pays else 'no gain'}. "

    learner = replace(start, network=with_chooser(start, cast(Additive, candidate)))
    each = max(0.0, budget.seconds_left - _FOR_COMPARING * seconds) / _RUNS
    runs = list(itertools.islice(itertools.cycle(training), _RUNS))
    count = learn_to_choose(lambda record: learner, learner, runs, each, on_progress)

    on_progress("comparing")
    each, gains = max(0.0, budget.seconds_left) / (2 * held_out), []
    for number, record in enumerate(shuffled[:held_out]):
        before, after = (_cost(one, record, each, number) for one in (start, learner))
        gains.append(_gain(before, after))
    comparison = None if stop.requested() else Comparison(torch.tensor(gains), held_out)
    work += f"{count:,} choices were learned from. "
    work += f"Each held-out instance got {each:.2g} s from each policy."
    return Tuned(start, cast(Network, learner.network), work, comparison)


def with_chooser(setup: Setup, network: Additive) -> Choosing:
    if isinstance(network, Choosing):
        return copy.deepcopy(network)
    choosing = build_network(Choosing, setup.task.network_shape, network.settings, setup.seed)
    choosing.load_state_dict(network.state_dict() | {"chooser": choosing.chooser})
    return choosing.requires_grad_(False)


def learn_to_choose(
    searcher: Callable[[Record], Setup],
    learner: Setup,
    runs: Sequence[Record],
    seconds: float,
    on_progress: Callable[[str], None],
) -> int:
    """Fit the `learner`'s chooser to a run of these `seconds` on each record. Count the choices.

    `searcher` gives the policy whose local search a record gets.
    """
    weights = cast(Choosing, learner.network).chooser
    first, examples = weights.clone(), list[Example]()
    for numbers in np.array_split(np.arange(len(runs)), _ROUNDS):
        for number in numbers.tolist():
            on_progress(f"run {number + 1} of {len(runs)}")
            chooser = Chooser(weights.numpy(), _CURIOUS, examples)
            _cost(searcher(runs[number]), runs[number], seconds, number, chooser)
            if stop.requested():
                return len(examples)
        weights.copy_(fitted(first, examples))
    return len(examples)


def fitted(first: Tensor, examples: Sequence[Example]) -> Tensor:
    """A Poisson regression of each choice's reward, with its time as the exposure."""
    if not examples:
        return first
    columns = (torch.tensor(np.array(x), dtype=first.dtype) for x in zip(*examples, strict=True))
    features, estimates, rewards, slices = columns
    weights = first.clone().requires_grad_()
    optimizer = torch.optim.Adam([weights], _LEARNING_RATE)
    with torch.enable_grad():
        for step in range(_STEPS):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEPS)
            optimizer.zero_grad()
            logs = estimates + (features @ weights[:-2] + weights[-2]).tanh() @ weights[-1]
            loss = (logs.exp() * slices - rewards * logs).sum()
            (loss + _PULL * (weights - first).square().sum()).backward()
            optimizer.step()
    return weights.detach()


def _cost(
    setup: Setup, record: Record, seconds: float, number: int, chooser: Chooser | None = None
) -> float:
    """Of one run, where lower is better. Without a solution it is inf."""
    task, request = cast(MixedProblem, setup.task), record.data
    weights = cast(Tabulating, task).kernel_weights(cast(Network, setup.network), setup.device)
    key = keys.key_of(setup.seed, "tune", number)
    values = task.by_all_operators(request, weights, key, Budget(seconds), chooser).values
    return np.inf if values is None else request.sign * float(request.cost(values))


def _gain(before: float, after: float) -> float:
    if before == after or np.inf in (before, after):
        return float(before > after) - float(before < after)
    return (before - after) / max(abs(before), abs(after))
