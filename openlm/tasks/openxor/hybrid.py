"""The hybrid of section 8.2: the policy proposes, and the verifier says where to try again."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.noise import Noise
from openlm.core.observation import choose
from openlm.core.settings import Setting, check_settings
from openlm.rollout.loop import rollout
from openlm.tasks.openxor.baselines import OpenXORSolver, logits_function
from openlm.tasks.openxor.instances import Answers, Instances, previous
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.transitions import apply_operator
from openlm.tasks.openxor.verifier import Verdicts, reached_values


@dataclass
class Hybrid(OpenXORSolver):
    """Each retry samples the faulty stretches again, and leaves the others alone.

    In retry r, a share min(1, r x `exploration`) of the choices are coin flips in place of the
    policy's. The exact solver is never asked.
    """

    retries: Annotated[int, Setting("The rounds of trying the faulty stretches again.", low=0)] = 32
    exploration: Annotated[
        float, Setting("The share of coin flips that each round adds.", low=0, high=1)
    ] = 0.25
    _latest: Tensor = field(init=False, repr=False)
    _used: list[int] = field(default_factory=list, init=False)
    _solved_at_once: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    @property
    def uses_policy(self) -> bool:
        return True

    def solve(self, context: Context[OpenXOR], batch: Batch[Instances]) -> Answers:
        instances = batch.instances
        ops = rollout(context, batch).ops
        self._latest = torch.zeros_like(instances.lengths)
        for retry in range(1, self.retries + 1):
            # A miss carries over to later constraints, so a stretch is faulty only where the
            # error changes. An empty stretch has no operator to change.
            error = reached_values(instances, ops) ^ instances.values
            faulty = (error != previous(error)) & (instances.positions > instances.starts)
            if not faulty.any():
                break
            self._latest += faulty.any(1)
            coin_flips = min(1.0, retry * self.exploration)
            _retry(context, instances, ops, faulty, batch.noise.fork("retry", retry), coin_flips)
            context.advance(0)
        return Answers(ops)

    def account(self, verdicts: Verdicts) -> None:
        self._used += self._latest[verdicts.scored].tolist()
        self._solved_at_once += int((verdicts.solved & (self._latest == 0)).sum())

    def summary(self) -> dict[str, float | None]:
        count = len(self._used)
        return {
            "first_try_accuracy": self._solved_at_once / count if count else None,
            "mean_retries": sum(self._used) / count if count else None,
            "max_retries": max(self._used, default=None),
        }


def _retry(
    context: Context[OpenXOR],
    instances: Instances,
    ops: Tensor,
    faulty: Tensor,
    noise: Noise,
    coin_flips: float,
) -> None:
    """Rewrite the faulty stretches of `ops`, each from the value required just before it."""
    task = context.task
    observer = task.observer
    policy = logits_function(context)
    row, stretch = faulty.nonzero().unbind(1)
    lengths, order = (instances.positions - instances.starts)[row, stretch].sort(descending=True)
    row = row[order]
    stretch = stretch[order]
    index = instances.starts[row, stretch].long()
    accumulator = previous(instances.values)[row, stretch]
    # Longest first, so the stretches that are still running are always the first `count`.
    steps = torch.arange(int(lengths[0]), dtype=lengths.dtype, device=ops.device)
    for count in torch.searchsorted(-lengths, -steps).tolist():
        row, stretch, index, accumulator = (x[:count] for x in (row, stretch, index, accumulator))
        logits = policy(
            observer.features(observer.look(instances, row, index, stretch, accumulator))
        )
        mixed = (1 - coin_flips) * logits.softmax(-1) + coin_flips / 2
        operator = choose(mixed.log(), noise.select(row).uniform_at(index)).byte()
        ops[row, index] = operator
        accumulator = apply_operator(accumulator, instances.bits[row, index], operator)
        index = index + 1
