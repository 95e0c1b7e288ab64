"""Teaching a policy which operator pays on some programs, and how large a part."""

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
from openlm.core.network import Network, build_network
from openlm.core.problem import Record
from openlm.experiment.setup import Setup
from openlm.experiment.tune import Comparison, Tuned, count_held_out, policy_for_most, tune
from openlm.networks.additive import Additive
from openlm.networks.choosing import Choosing
from openlm.problems.mixed.binary_problem import ProgramProblem
from openlm.problems.mixed.choosing import Chooser, Example
from openlm.problems.mixed.request import Request
from openlm.problems.mixed.zero_one import ZeroOne
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.tries import verified_cost
from openlm.search.weights import Tabulating

_FOR_TABLE, _FOR_TABLE_OF_COVERS, _FOR_COMPARING = 0.3, 0.55, 0.3  # shares of the time
_RUNS = 18  # to learn from
_ROUNDS = 3  # after each, the later runs choose by what has been learned
_CURIOUS = 1.0  # the greed of those runs
_STEPS, _LEARNING_RATE = 300, 0.02
_PULL = 6.0  # toward the first weights, beside a loss that is summed over the examples


def tune_choosing(
    setup: Setup, records: Sequence[Record], budget: Budget, on_progress: Callable[[str], None]
) -> Tuned:
    """Evolve the local search if the programs have one, fit the chooser, and compare whole runs."""
    start, held_out = policy_for_most(setup, records), count_held_out(len(records))
    task = cast(ProgramProblem, start.task)
    requests = {id(x): task.request_for(x.data, None) for x in records}
    has_chooser = type(start.network) in (Additive, Choosing) and task.chooser != "none"
    if not has_chooser or None in requests.values():
        return tune(start, records, budget, on_progress)  # there is only the local search to tune
    seconds, candidate, work = max(0.0, budget.seconds_left), start.network, ""
    shuffled = random.Random(setup.seed).sample(list(records), len(records))
    training = shuffled[held_out:]
    forms = [cast(Request, requests[id(record)]).form for record in training]
    if len(training) >= 2 and all(isinstance(form, ZeroOne) for form in forms):
        are_covers = all(is_covering(cast(ZeroOne, form).program) for form in forms)
        share = _FOR_TABLE_OF_COVERS if are_covers else _FOR_TABLE
        # It holds out files of its own, so that those of the last comparison decide nothing here.
        table = tune(start, training, Budget(share * seconds), on_progress, is_final=False)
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
            chooser = Chooser(weights.numpy(), _CURIOUS)
            _cost(searcher(runs[number]), runs[number], seconds, number, chooser)
            examples += in_hindsight(chooser.examples)
            if stop.requested():
                return len(examples)
        weights.copy_(fitted(first, examples))
    return len(examples)


def in_hindsight(run: Sequence[Example]) -> list[Example]:
    """Half of the rewards are dealt out anew, by how much of the way to the end each gain went.

    The bandit's own make too much of many small gains, beside a rare leap.
    """
    gains, slices, rewards = np.reshape([(x.gain, x.slices, x.reward) for x in run], (-1, 3)).T
    is_first = np.isinf(gains)
    if not (gains := np.where(is_first, 0, gains)).any():
        return list(run)
    # What a longer run would have gained is taken to be what the latter half did.
    beyond = gains[slices.cumsum() > slices.sum() / 2].sum() or gains[gains > 0][-1]
    ways = np.log1p(gains / (np.maximum(0, gains.sum() - gains.cumsum()) + beyond))
    dealt = np.where(is_first, rewards, ways * rewards[~is_first].sum() / ways.sum())
    return [x._replace(reward=(x.reward + new) / 2) for x, new in zip(run, dealt, strict=True)]


def fitted(first: Tensor, examples: Sequence[Example]) -> Tensor:
    """A Poisson regression of each choice's reward, with its time as the exposure."""
    if not examples:
        return first
    columns = (torch.tensor(np.array(x), dtype=first.dtype) for x in zip(*examples, strict=True))
    features, estimates, rewards, slices, _ = columns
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
    task = cast(ProgramProblem, setup.task)
    request = cast(Request, task.request_for(record.data, None))
    weights = cast(Tabulating, task).kernel_weights(cast(Network, setup.network), setup.device)
    key = keys.key_of(setup.seed, "tune", number)
    answer = task.by_all_operators(request, weights, key, Budget(seconds), chooser)
    cost = verified_cost(record.data, answer)
    return np.inf if cost is None else request.sign * float(cost)


def _gain(before: float, after: float) -> float:
    if before == after or np.inf in (before, after):
        return float(before > after) - float(before < after)
    return (before - after) / max(abs(before), abs(after))
