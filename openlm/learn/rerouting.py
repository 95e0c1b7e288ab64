"""`objective=rerouting`."""

from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.errors import InputError
from openlm.core.network import as_sampled
from openlm.core.noise import Noise
from openlm.core.settings import Setting
from openlm.core.task import Task
from openlm.learn.preference import Preference
from openlm.rollout import Trajectory
from openlm.routing.batch import Instances
from openlm.routing.rerouting import Rerouting
from openlm.routing.task import Routing

_WIDTHS = (32, 48)  # the nodes of a part, in turns
_WHOLE_EVERY = 6  # steps
_WHOLE_CUSTOMERS = 50


@dataclass
class PreferenceOnParts(Preference):
    """Preference on the parts that `openlm solve` really meets, for `task=tsp` and `task=cvrp`.

    The policy builds an answer to each instance of a batch. At each step it then learns from its
    tries at parts of each answer, and those tries improve the answer. Every sixth step is on
    some of each instance's customers instead, so that the policy also builds well.
    """

    rounds: Annotated[int, Setting("The steps for which one batch is improved.", low=1)] = 100
    parts: Annotated[
        int, Setting("The fewest parts of a step, which the batch's instances share.", low=1)
    ] = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self._answers: dict[int, list[Rerouting]] = {}  # by batch, as gradients may be accumulated
        self._draw = self._calls = 0

    @property
    def steps_per_batch(self) -> int:
        return self.rounds

    def check(self, task: Task) -> None:
        if not isinstance(task, Routing):
            raise InputError(f"objective=rerouting is for tsp and cvrp, not task={task.name}")
        if task.obstacle_to_parts:
            raise InputError(f"objective=rerouting {task.obstacle_to_parts}")

    def __call__(self, context: Context, batch: Batch) -> dict[str, Tensor]:
        draw, turn = divmod(self._calls if context.step is None else int(context.step), self.rounds)
        self._calls += 1
        if draw != self._draw:
            self._answers, self._draw = {}, draw
        each = -(-self.parts // len(batch.instances))
        if turn % _WHOLE_EVERY == _WHOLE_EVERY - 1:
            repeated = batch.repeat(context.task, each)
            noise = repeated.noise.fork(turn)
            some = repeated.instances.with_customers(_WHOLE_CUSTOMERS, noise)
            figures = super().__call__(context, Batch(some, noise))
            return {"loss": figures["loss"], "entropy": figures["entropy"]}

        task, device = replace(context.task, starts=1, symmetries=1), batch.noise.keys.device
        answers = self._answers_to(context, batch)
        parts = [answer.plan.random_parts(each, _WIDTHS[turn % 2]) for answer in answers]
        instances = Instances.joined(
            [
                answer.plan.as_instances(own, device)
                for answer, own in zip(answers, parts, strict=True)
            ]
        )
        keys = torch.cat([torch.from_numpy(own.keys) for own in parts]).to(device)
        tried = Batch(instances, Noise(keys)).repeat(task, self.tries)
        trajectory = Trajectory.sample(task, context.policy, tried, context.rollout)
        visits = task.answers(tried.instances, trajectory.state).split(each * self.tries)
        for answer, own, repairs in zip(answers, parts, visits, strict=True):
            answer.keep(own, repairs, 1.0)
        return self.figures(trajectory, context.policy)

    def _answers_to(self, context: Context[Routing], batch: Batch[Instances]) -> list[Rerouting]:
        """A run that is resumed in the middle of a batch builds them anew."""
        keys = batch.noise.keys.cpu().numpy()
        if int(keys[0]) not in self._answers:
            rows = (batch.instances.instance(n, context.task.is_tour) for n in range(len(keys)))
            answers = [Rerouting(context, x, keys[[n]]) for n, x in enumerate(rows)]
            with as_sampled(context.policy):
                for answer in answers:
                    while not answer.is_built:
                        cells = answer.choose_parts(0.0)
                        answer.keep(cells, answer.repair(cells, Budget()), 0.0)
            self._answers[int(keys[0])] = answers
        return self._answers[int(keys[0])]
