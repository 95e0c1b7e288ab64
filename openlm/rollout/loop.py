"""Choosing operators from logits, and the plain step loop that every faster path must equal."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from openlm.core.noise import Noise
from openlm.core.solver import Context
from openlm.core.task import InstancesT, Observation, Policy, StateT, Task
from openlm.networks.mlp import frozen

_NOISE_BLOCK = 64  # steps whose noise is drawn at once
_CHECK_EVERY = 16  # steps between looks at whether all rows have finished; a look stalls a GPU

Recorder = Callable[[Observation, Tensor, Tensor | None], Any]


def choose(logits: Tensor, uniform: Tensor | None) -> Tensor:
    """int64 [rows]: the first best operator, or the one whose share of [0, 1) holds `uniform`."""
    if uniform is None:
        # Over just two, a comparison is many times quicker than argmax.
        return torch.lt(*logits.unbind(-1)).long() if logits.shape[-1] == 2 else logits.argmax(-1)
    bounds = logits.softmax(-1).cumsum(-1)
    # Dividing by the total keeps rounding from ever reaching an operator of probability zero.
    return (bounds[..., :-1] / bounds[..., -1:] <= uniform[..., None]).sum(-1)


@torch.no_grad()
def step_loop(
    task: Task[InstancesT, StateT],
    policy: Policy,
    instances: InstancesT,
    noise: Noise,
    sample: bool,
    record: Recorder | None = None,
    until: Callable[[Tensor], bool] = lambda running: not running.any(),
) -> StateT:
    """Observe, choose and apply, a step at a time over the whole batch (Algorithm 2).

    Step t of a row is sampled with number t of its noise. `record` is given each step's
    observation, its operators, and the rows that were running. `until` is given those rows now
    and then, and ends the loop early.
    """
    state = task.start(instances, noise.fork("task"))
    policy, uniforms = frozen(policy), None
    for step in range(task.step_limit(instances)):
        running = task.running(instances, state)
        if running is not None and step and step % _CHECK_EVERY == 0 and until(running):
            break
        if sample and step % _NOISE_BLOCK == 0:
            uniforms = noise.uniform(_NOISE_BLOCK, step)
        observation = task.observe(instances, state)
        uniform = None if uniforms is None else uniforms[:, step % _NOISE_BLOCK]
        operator = choose(observation.logits(policy), uniform)
        if record is not None:
            record(observation, operator, running)
        state = task.apply(instances, state, operator)
    return state


@torch.no_grad()
def rollout(context: Context, instances: Any, noise: Noise) -> Any:
    """The policy's answers, by the step loop or by the task's faster path."""
    task, policy = context.task, context.policy
    if task.rollout_path(context.rollout, instances, context.sample) != "step":
        return task.fast_rollout(policy, instances, noise, context.sample)
    return task.answers(instances, step_loop(task, policy, instances, noise, context.sample))
