"""One check that any task must pass. Call it from a test."""

import json
from typing import Any

import torch

from openlm.core.solver import Batch, Context
from openlm.core.task import Task, task_class
from openlm.evaluation.sets import GeneratedSet
from openlm.networks.mlp import Architecture, PolicyNetwork
from openlm.rollout.loop import choose, rollout

_ROWS = 6


def check_task(task: Task[Any, Any], length: int, density: float = 0.0) -> None:
    """Raise an AssertionError that names the first part of the interface that `task` breaks."""
    task.check_size(length, density, "data.")
    _check_rebuilds(task)
    network = PolicyNetwork(*task.network_shape, Architecture(16, 1, 8)).requires_grad_(False)
    instances = GeneratedSet(task, 0, "test", length, density, _ROWS)
    whole = instances.batch(range(_ROWS))
    _check_steps(task, network, whole)

    def lines(batch: Batch, sample: bool, path: str) -> list[dict[str, Any]]:
        batch = batch.repeat(task, task.attempts())
        answers = rollout(Context(task, network, sample, path), batch.instances, batch.noise)
        verdicts = task.verify(batch.instances, answers)
        solved, rows = verdicts.solved, len(batch.noise.keys)
        _require(
            solved.dtype == torch.bool and solved.shape == (rows,), "solved must be bool [rows]"
        )
        metrics = task.metrics()
        _require(task.headline in metrics, "headline must name one of the metrics")
        for name, metric in metrics.items():
            metric.update(verdicts)
            _require(metric.compute().numel() == 1, f"the metric {name} must be one number")
        predictions = list(task.predictions(batch.instances, answers, verdicts))
        _require(len(predictions) == len(batch.ids), "predictions must give a line per instance")
        _require(_is_plain(predictions), "predictions must hold only what JSON can")
        return predictions

    for sample in (False, True):
        reference = lines(whole, sample, "step")
        alone = [lines(instances.batch(range(n, n + 1)), sample, "step")[0] for n in range(_ROWS)]
        _require(
            alone == reference, "a row's instance and rollout must follow from its noise alone"
        )
        _require(
            lines(whole, sample, "auto") == reference, "the fast path must equal the step loop"
        )

    rows = torch.tensor([3, 1, 1])
    some = Batch(task.select(whole.instances, rows), whole.noise.select(rows), ["3", "1", "1"])
    _require(lines(some, True, "step") == [reference[row] for row in rows], "select must pick rows")


def _check_rebuilds(task: Task[Any, Any]) -> None:
    _require("name" in vars(type(task)), "a task must have a name of its own")
    _require(_is_plain(vars(task)), "a task's fields must be plain values, for its ckpt")
    _require(
        task_class(task.name)(**vars(task)) == task, "a task must be a dataclass of its settings"
    )
    _require(set(task.policy_fields) <= vars(task).keys(), "policy_fields must name fields")


def _check_steps(task: Task[Any, Any], network: PolicyNetwork, batch: Batch) -> None:
    instances, features = batch.instances, task.network_shape[0]
    state = task.start(instances, batch.noise)

    def rewards() -> torch.Tensor:
        return task.reward(instances, state).nan_to_num().view(_ROWS, -1)

    for step in range(task.step_limit(instances)):
        running = task.running(instances, state)
        seen = task.observe(instances, state)
        shape = seen.features.shape
        fits = len(shape) in (2, 3) and (shape[0], shape[-1]) == (_ROWS, features)
        _require(fits, f"features must be [rows, {features}] or [rows, operators, {features}]")
        _require(seen.features.dtype == torch.float32, "features must be float32")
        _require(bool(seen.features.isfinite().all()), "features must be finite")
        if seen.available is not None:
            _require(bool(seen.available.any(1).all()), "every row needs an available operator")
        before = None if running is None else rewards()
        operator = choose(seen.logits(network), batch.noise.uniform(1, step)[:, 0])
        state = task.apply(instances, state, operator)
        if running is not None and before is not None:
            again = task.running(instances, state)
            same = (rewards() == before).all(1)
            _require(
                again is not None and bool((running | (same & ~again)).all()),
                "apply must leave finished rows alone",
            )
    reward = task.reward(instances, state)
    _require(reward.is_floating_point() and len(reward) == _ROWS, "reward must be float [rows]")


def _is_plain(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
