"""One check that any task must pass. Call it from a test."""

import copy
import json
import logging
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import torch
from torch import Tensor

from openlm.core.abilities import Description, FileFormat
from openlm.core.batch import Batch, Context
from openlm.core.defaults import attempts_at, metrics_of
from openlm.core.encoding import Encoded, check_pairing
from openlm.core.network import Network, Output, build_network
from openlm.core.observation import Observation
from openlm.core.problem import Line
from openlm.core.registry import is_built_in
from openlm.core.task import TASKS, Task
from openlm.core.trees import map_tensors, tensors
from openlm.evaluation.sets import GeneratedSet, InstanceSet, StoredSet
from openlm.networks.attention import Attention, Nodes
from openlm.networks.mlp import MLP
from openlm.problems.reading import read_records
from openlm.rollout import Trajectory, explore, rollout
from openlm.rollout.tries import description_for, first_state, ready, views_of
from openlm.search import SearchTask

log = logging.getLogger(__name__)

_ROWS = 6
_MOST_SEARCH_STEPS = 40


def check_task(
    task: Task,
    length: int,
    density: float = 0.0,
    *,
    path: str | Path | None = None,
    network: Network | type[Network] | None = None,
) -> None:
    """Raise an AssertionError that names the first part of the interface that `task` breaks.

    It is tried on a few instances generated at `length` and `density`. `path` holds a few small
    instances of different sizes, to check that padding changes nothing. A task that neither an MLP
    nor `model=attention` can play needs a `network`, or its class. A search task is checked with
    two tries of at most 40 steps, whatever its own limits are.
    """
    task.check_size(length, density, "data.")
    _check_rebuilds(task)
    if isinstance(task, SearchTask):
        task = _with_short_searches(task)
    instances = GeneratedSet(task, 0, "test", length, density, _ROWS)
    whole = instances.batch(range(_ROWS))
    description = _checked_description(task, whole)
    if isinstance(network, type):
        network = build_network(network, task.network_shape, {})
    network = copy.deepcopy(network or _usual_network(task, description))
    if not any(weight.requires_grad for weight in network.parameters()):  # as a ckpt's is
        network.requires_grad_()
    network.eval()  # dropout is no fault of the task
    check_pairing(task, network)
    if task.samples_operators:
        _check_steps(task, network, whole.repeat(task, views_of(task)))
    if description is not None:
        _check_encoder(task, network, whole.repeat(task, 2 * views_of(task)))
    _check_rows(
        task,
        network,
        instances,
        "a row's instance and rollout must follow from its noise alone, "
        "and not from the batch's step_limit",
    )
    rows = torch.tensor([3, 1, 1])
    some = Batch(task.select(whole.instances, rows), whole.noise.select(rows), ["3", "1", "1"])
    reference = _lines(Context(task, network, True, "step"), whole)
    picked = _lines(Context(task, network, True, "step"), some)
    _require(_same(picked, [reference[row] for row in rows], padded=True), "select must pick rows")
    if task.samples_operators:
        _check_exploring(
            task, network, whole.repeat(task, 2 * views_of(task) if description is not None else 1)
        )
    if path is not None:
        stored = StoredSet(task, read_records(task, path, for_policy=True))
        _check_rows(
            task, network, stored, "a file's result must not depend on the padding of its batch"
        )
    elif isinstance(task, FileFormat) and not is_built_in(type(task)):
        log.warning("check_task was given no path, so it has not checked the padding of files")


def _checked_description(task: Task, batch: Batch) -> object:
    if not (isinstance(task, Description) and task.has_description):
        return None
    description = task.describe(batch.instances)
    parts, rows = tensors(description), _ROWS * task.views
    _require(
        bool(parts) and all(part.shape[:1] == (rows,) for part in parts),
        "a description must be tensors with `views` rows for each instance",
    )
    _require(all(part.isfinite().all() for part in parts), "a description must be finite")
    order = torch.arange(_ROWS).roll(1)
    rolled = tensors(task.describe(task.select(batch.instances, order)))
    _require(
        all(
            _close(one.float(), part.roll(task.views, 0).float())
            for one, part in zip(rolled, parts, strict=True)
        ),
        "an instance's description must follow from it alone, with its views in adjacent rows",
    )
    _require(
        attempts_at(task, batch.instances) % task.views == 0,
        "the tries of an instance must be a multiple of its views",
    )
    return description


@torch.no_grad()
def _check_encoder(task: Task, network: Network, batch: Batch) -> None:
    """Learning scores all steps at once, and must get the logits that the choices were made by."""
    path = Trajectory.sample(task, network, batch, "step")

    def step_by_step(description: object, observations: list[Observation]) -> Tensor:
        policy, outputs = Encoded.of(network, description), [Output(torch.empty(0))]
        for observation in observations:
            outputs.append(observation.evaluate(policy, outputs[-1].memory))
        return torch.stack([output.logits for output in outputs[1:]])

    logits = step_by_step(path.description, path.observations)
    _require(
        _close(path.evaluate(network).logits, logits),
        "forward must treat each state by itself: it may not mix them along their dimension",
    )
    first = map_tensors(itemgetter(slice(views_of(task))), path.description)
    its_steps = [map_tensors(itemgetter(slice(batch.tries)), x) for x in path.observations]
    _require(
        _close(step_by_step(first, its_steps), logits[:, : batch.tries]),
        "encode and forward must treat each instance by itself",
    )


def _usual_network(task: Task, description: object) -> Network:
    if description is None:
        small = {"hidden_dim": 16, "depth": 1, "embedding_dim": 8}
        return build_network(MLP, task.network_shape, small)
    _require(isinstance(description, Nodes), "pass a network that encodes this task's description")
    return build_network(Attention, task.network_shape, {"hidden_dim": 16, "blocks": 1})


def _with_short_searches(task: SearchTask) -> SearchTask:
    """The step loop makes about a thousand steps a second, where a kernel makes millions."""

    def shortened(limit: int | None) -> int:
        return _MOST_SEARCH_STEPS if limit is None else min(limit, _MOST_SEARCH_STEPS)

    return replace(
        task,
        tries=min(task.tries, 2),
        max_flips=shortened(task.max_flips),
        train_flips=shortened(task.train_flips),
    )


def _lines(context: Context, batch: Batch) -> list[Line]:
    task = context.task
    batch = batch.repeat(task, attempts_at(task, batch.instances))
    answers = rollout(context, batch)
    verdicts = task.verify(batch.instances, answers)
    solved = verdicts.solved
    rows = len(batch.noise.keys)
    _require(solved.dtype == torch.bool and solved.shape == (rows,), "solved must be bool [rows]")
    metrics = metrics_of(task)
    _require(task.headline in metrics, "headline must name one of the metrics")
    for name, metric in metrics.items():
        metric.update(verdicts)
        _require(metric.compute().numel() == 1, f"the metric {name} must be one number")
    predictions = list(task.predictions(batch.instances, answers, verdicts))
    _require(len(predictions) == len(batch.ids), "predictions must give a line per instance")
    _require(_is_plain(predictions), "predictions must hold only what JSON can")
    return predictions


def _check_rows(task: Task, network: Network, instances: InstanceSet, rule: str) -> None:
    for numbers in instances.split(range(len(instances))):
        batch = instances.batch(numbers)
        for sample in (False, True):
            plain = Context(task, network, sample, "step")
            reference = _lines(plain, batch)
            alone = [_lines(plain, instances.batch(range(n, n + 1)))[0] for n in numbers]
            _require(_same(alone, reference, padded=True), rule)
            fast = _lines(Context(task, network, sample), batch)
            _require(_same(fast, reference), "the fast path must equal the step loop")


def _check_exploring(task: Task, network: Network, batch: Batch) -> None:
    contexts = [Context(task, network, True, path) for path in ("auto", "step")]
    rewards = (explore(context, batch).rewards.nan_to_num(-1e9).float() for context in contexts)
    _require(
        _close(*rewards), "explore must give the rewards of the step loop, as `reward` shapes them"
    )
    weights = [weight for weight in network.parameters() if weight.requires_grad]

    def gradient(context: Context) -> Tensor:
        # Real advantages may all be zero for an untrained network, so these are made up.
        episodes = explore(context, batch)
        advantages = batch.noise.fork("advantages").uniform(episodes.rewards.shape[1]) - 0.3
        loss = episodes.credit(advantages * ~episodes.rewards.isnan()).loss(network)
        return torch.cat(
            [x.flatten() for x in torch.autograd.grad(loss, weights, materialize_grads=True)]
        )

    with torch.enable_grad():
        _require(
            _close(*map(gradient, contexts)), "explore must give the gradient of the step loop"
        )


def _check_rebuilds(task: Task) -> None:
    _require("name" in vars(type(task)), "a task must have a name of its own")
    _require(_is_plain(vars(task)), "a task's fields must be plain values, for its ckpt")
    rebuilt = TASKS.find(task.name, is_built_in(type(task)))(**vars(task))
    _require(rebuilt == task, "a task must be a dataclass of its settings")
    _require(set(task.policy_fields) <= vars(task).keys(), "policy_fields must name fields")


@torch.no_grad()
def _check_steps(task: Task, network: Network, batch: Batch) -> None:
    instances = batch.instances
    features = task.network_shape[0]
    rows, state, memory = len(batch.noise.keys), first_state(task, batch), None
    policy = ready(network, description_for(task, network, batch))

    def rewards() -> Tensor:
        return task.reward(instances, state).nan_to_num().view(rows, -1)

    for step in range(int(torch.as_tensor(task.step_limit(instances)).max())):
        running = map_tensors(Tensor.clone, task.running(instances, state))
        was_over = running is not None and not running.any()
        observation = task.observe(instances, state)
        shape = observation.features.shape
        fits = len(shape) in (2, 3) and (shape[0], shape[-1]) == (rows, features)
        _require(fits, f"features must be [rows, {features}] or [rows, operators, {features}]")
        _require(observation.features.dtype == torch.float32, "features must be float32")
        _require(bool(observation.features.isfinite().all()), "features must be finite")
        has_rows = all(part.shape[:1] == (rows,) for part in tensors(observation.state))
        _require(has_rows, "an observation's state must be tensors with their rows first")
        if observation.available is not None:
            _require(
                bool(observation.available.any(1).all()),
                "every row needs an available operator, even once it has finished: make any one "
                "available there, and let apply ignore it",
            )
        before = None if running is None else rewards().clone()
        operator, memory = observation.decide(policy, memory, batch.noise.uniform(1, step)[:, 0])
        state = task.apply(instances, state, operator)
        if running is not None and before is not None:
            again = task.running(instances, state)
            same = (rewards() == before).all(1)
            _require(
                again is not None and bool((running | (same & ~again)).all()),
                "apply must leave finished rows alone",
            )
        if was_over:
            break
    reward = task.reward(instances, state)
    _require(reward.is_floating_point() and len(reward) == rows, "reward must be float [rows]")


def _same(one: object, other: object, padded: bool = False) -> bool:
    """Floats may differ by rounding. If `padded`, a list in `other` may be the longer one."""
    if isinstance(one, dict) and isinstance(other, dict):
        same_keys = one.keys() == other.keys()
        return same_keys and all(_same(one[key], other[key], padded) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        fits = len(one) <= len(other) if padded else len(one) == len(other)
        return fits and all(_same(*pair, padded) for pair in zip(one, other, strict=False))
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= 1e-5 * max(1, abs(one))
    return bool(one == other)


def _close(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and bool(
        ((one - other).abs() <= 1e-4 + 1e-3 * other.abs()).all()
    )


def _is_plain(value: object) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
