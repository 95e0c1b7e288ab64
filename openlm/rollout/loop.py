"""The plain step loop that every faster path must equal, and the choice among the paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from openlm.core.abilities import FastDecisions, FastRollout, NumberedTries
from openlm.core.batch import Batch, Context
from openlm.core.defaults import StateT
from openlm.core.encoding import Encoded, encodes
from openlm.core.network import Policy, run, takes
from openlm.core.overrides import STEP_METHODS, overridden_after
from openlm.core.problem import InstancesT
from openlm.core.task import Task
from openlm.core.trees import tensors
from openlm.cuda import paths
from openlm.networks.mlp import is_plain_mlp
from openlm.rollout.replay import CHUNK, replay_steps
from openlm.rollout.step import Carry, DifferentLimitsError, HandRule, Recorder, Stepper
from openlm.rollout.tries import description_for, first_state, ready

_DECISION_METHODS = ("start", "start_try", "observe", "apply", "running", "step_limit")
_NOISE_BLOCK = 64  # steps whose noise is drawn at once
_UNROLLED = 256  # a training rollout this short runs to its limit, so that a graph can hold it


@torch.no_grad()
def step_loop(
    task: Task[InstancesT, StateT],
    policy: Policy,
    batch: Batch,
    sample: bool,
    record: Recorder | None = None,
    rule: HandRule | None = None,
) -> StateT:
    """The final state. Step t of a row is sampled with number t of its noise.

    `record` is given each step's observation, its operators, and the rows that were running.
    """
    prepared = ready(policy, description_for(task, policy, batch))
    stepper = Stepper(task, prepared, batch.instances, rule)
    noise = batch.noise
    limit, steps_left = step_limits(task, batch)
    carry = Carry(first_state(task, batch), None, steps_left)
    first = 0
    graphs = paths.cuda_paths_apply(noise.keys.device)
    if record is None and graphs and not paths.current().in_graph:
        carry, first = replay_steps(
            stepper, carry, noise if sample else None, limit, policy, noise.keys.device
        )
    looks = not (graphs and record and limit <= _UNROLLED)  # a look for the end stalls a GPU
    # On a CPU it costs far less than one decision over all the nodes of an instance.
    between_looks = 1 if isinstance(prepared, Encoded) and paths.on_host(noise.keys) else CHUNK
    uniform = None
    for step in range(first, limit):
        if looks and step and step % between_looks == 0:
            running = stepper.running(carry)
            if running is not None and not running.any():
                break
        if sample:
            if (step - first) % _NOISE_BLOCK == 0:
                uniforms = noise.uniform(_NOISE_BLOCK, step)
            uniform = uniforms[:, (step - first) % _NOISE_BLOCK]
        carry = stepper(carry, uniform, record)
    return cast(StateT, carry.state)


def decides_fast(task: Task, network: Policy, batch: Batch, requested: str) -> bool:
    """Whether `fast_loop` may stand in for the step loop. `requested` is the `rollout` setting."""
    return (
        requested == "auto"
        and isinstance(task, FastDecisions)
        and not overridden_after(task, "fast_decisions", _DECISION_METHODS)
        and task.decides_fast(network, batch.instances)
    )


def fast_loop(
    task: Task, policy: Encoded, batch: Batch, sample: bool, record: Recorder | None = None
) -> object:
    state, noise = first_state(task, batch), batch.noise if sample else None
    return cast(FastDecisions, task).fast_decisions(policy, batch.instances, state, noise, record)


def step_limits(task: Task, batch: Batch) -> tuple[int, Tensor | None]:
    """The most steps of any row, and each row's own if they differ."""
    limits = task.step_limit(batch.instances) if batch.limits is None else batch.limits
    if not isinstance(limits, Tensor):
        return limits, None
    least, most = map(int, limits.aminmax())
    if least == most or task.ignores_padding:
        return most, None
    if not _has_rows_first(task, batch):
        raise DifferentLimitsError
    return most, limits.clone()


def _has_rows_first(task: Task, batch: Batch) -> bool:
    """A batch of one row shows it, where another side may be as long as the batch by chance."""
    row = torch.zeros_like(batch.noise.keys[:1])
    state = task.start(task.select(batch.instances, row), batch.noise.select(row).fork("task"))
    found = tensors(state)
    return bool(found) and all(tensor.shape[:1] in ((), (1,)) for tensor in found)


def _fast_paths_of(task: Task) -> FastRollout:
    """Those of a task without the ability are the step loop alone."""
    return task if isinstance(task, FastRollout) else FastRollout()


def choose_path(
    context: Context,
    instances: object,
    sample: bool,
    shortcut: str = "fast_rollout",
    replaced: Sequence[str] = STEP_METHODS,
) -> str:
    """The name of the task's faster path, or "step" where that would skip any of the user's code.

    `shortcut` is the method of `FastRollout` that would run, in place of the `replaced` methods.
    """
    task, policy = context.task, context.network
    fast = _fast_paths_of(task)
    path = fast.rollout_path(context.rollout, instances, sample)
    if "step" in (path, context.rollout):  # a task cannot decline the reference
        return "step"
    if skipped := overridden_after(task, shortcut, replaced):
        obstacle = f"would skip {type(task).__name__}'s own {' and '.join(skipped)}"
    elif isinstance(task, NumberedTries):
        obstacle = "does not number its tries"
    elif policy is None:
        return path
    elif takes(policy, "memory") or takes(policy, "edges"):
        obstacle = "carries no memory or edges"
    elif encodes(policy):
        obstacle = "encodes no instance"
    elif fast.bypasses_forward(policy):
        obstacle = "would not run this network's forward"
    else:
        return path
    paths.say_once(f"The {path} {obstacle}, so the step loop runs")
    return "step"


def check_path(context: Context, example: Callable[[], object]) -> None:
    """Refuse a `rollout` setting that the task does not have, before any work is done."""
    if context.rollout != "auto":
        choose_path(context, example(), sample=True)


@dataclass(frozen=True)
class Logits:
    policy: Policy

    def __call__(self, features: Tensor) -> Tensor:
        return run(self.policy, features).logits.float()


def to_logits(policy: Policy) -> Policy:
    """For a fast path, which wants logits and nothing else."""
    return policy if is_plain_mlp(policy) else Logits(policy)


@torch.no_grad()
def rollout(context: Context, batch: Batch) -> Any:
    """The answers of the policy in `context` to `batch`, by the step loop or by a faster path."""
    task = context.task
    if decides_fast(task, context.policy, batch, context.rollout):
        paths.say_once(f"Rollout: kernel, {'sampled' if context.sample else 'greedy'}")
        encoded = Encoded.of(context.policy, description_for(task, context.policy, batch))
        return task.answers(batch.instances, fast_loop(task, encoded, batch, context.sample))
    path = choose_path(context, batch.instances, context.sample)
    paths.say_once(f"Rollout: {path}, {'sampled' if context.sample else 'greedy'}")
    if path != "step":
        policy = to_logits(context.policy)
        return _fast_paths_of(task).fast_rollout(
            policy, batch.instances, batch.noise, context.sample
        )
    return task.answers(batch.instances, step_loop(task, context.policy, batch, context.sample))
