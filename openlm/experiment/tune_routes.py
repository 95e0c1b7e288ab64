"""Fine-tuning a routing policy on the parts of a user's instances."""

import copy
import random
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import cast

import torch

from openlm.core import keys, stop
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.improving import improve
from openlm.core.network import Network
from openlm.core.noise import Noise
from openlm.core.problem import Record
from openlm.experiment.setup import Setup
from openlm.experiment.tune import Comparison, Tuned, count_held_out
from openlm.learn.optimizer import OptimizerSettings
from openlm.learn.rerouting import PreferenceOnParts
from openlm.routing.rerouting import Rerouting
from openlm.routing.task import Routing

_COMPARING = 0.25  # of the time
_OPTIMIZER = OptimizerSettings(lr=5e-4, weight_decay=0.0, schedule="linear")
_CUSTOMERS_AT_ONCE = 5_000  # of the instances that are improved side by side


def tune_routes(
    setup: Setup, records: Sequence[Record], budget: Budget, on_progress: Callable[[str], None]
) -> Tuned:
    """Train on most of the `records` with `objective=rerouting`, and compare on the others."""
    task, network = cast(Routing, setup.task), cast(Network, setup.network)
    objective = PreferenceOnParts()
    objective.check(task)
    for record in records:
        if record.data.oversized_customer is not None:
            raise InputError(f"{record.id} has no solution, as a demand is above the capacity")
    records = random.Random(setup.seed).sample(list(records), len(records))
    held_out = count_held_out(len(records))
    training, seconds = records[held_out:], max(0.0, budget.seconds_left)
    rows = round(_CUSTOMERS_AT_ONCE / fmean(record.data.size for record in training))
    rows = max(1, min(rows, objective.parts))

    candidate = copy.deepcopy(network).requires_grad_()
    optimizer = _OPTIMIZER.build(candidate.parameters())
    learning, steps = Budget((1 - _COMPARING) * seconds), 0
    while not learning.is_spent:
        if steps % objective.rounds == 0:
            numbers = torch.arange(rows, device=setup.device) + steps // objective.rounds * rows
            drawn = [training[number % len(training)] for number in numbers.tolist()]
            batch = Batch(task.collate(drawn, setup.device), Noise.of(setup.seed, "tune", numbers))
        optimizer.param_groups[0]["lr"] = _OPTIMIZER.lr * _OPTIMIZER.lr_factor(
            learning.share_spent(0)
        )
        optimizer.zero_grad()
        objective(Context(task, candidate), batch)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(candidate.parameters(), 1.0)
        optimizer.step()
        steps += 1
        on_progress(f"step {steps}")
    candidate.requires_grad_(False)

    on_progress("comparing")
    each = max(0.0, budget.seconds_left) / (2 * held_out)
    gains = []
    for number, record in enumerate(records[:held_out]):
        costs = []
        for policy in (network, candidate):
            own, key = Budget(each), keys.key_of(setup.seed, "compare", number)
            answer = Rerouting(Context(task, policy), record.data, key)
            for _ in improve(answer, own):
                pass
            costs.append(answer.best_cost)
        gains.append((costs[0] - costs[1]) / (costs[0] or 1))
    comparison = None if stop.requested() else Comparison(torch.tensor(gains), held_out)
    work = f"{steps:,} steps of training. Each held-out instance got {each:.2g} s from each policy."
    return Tuned(setup, candidate, work, comparison)
