"""A solver from outside the package: a hand-made baseline for sorting.py."""

from dataclasses import dataclass

import openlm


@dataclass
class SteepestSwap(openlm.Solver):
    """It swaps the neighbours that are most out of order, for at most `swaps` steps."""

    swaps: int = 1000

    task_name = "sorting"

    def solve(self, context, batch):
        task, instances = context.task, batch.instances
        state = task.start(instances, batch.noise)
        for _ in range(min(self.swaps, task.step_limit(instances))):
            gaps = task.observe(instances, state).features[..., 0]
            state = task.apply(instances, state, gaps.argmin(1))
        return task.answers(instances, state)
