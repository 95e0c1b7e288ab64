"""The OpenLM LightningModule."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from openlm.core.errors import check_choice, check_number
from openlm.core.solver import Batch, Context
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation, Figures
from openlm.learn.objectives import Objective
from openlm.networks.mlp import Architecture, PolicyNetwork
from openlm.rollout.explore import PolicySolver
from openlm.runs import ckpt

_WARM_UP = 0.2  # the share of a cycle in which the rate rises


@dataclass(frozen=True)
class Optimizer:
    """AdamW's settings: the `optimizer` config keys."""

    lr: float = 1e-3
    weight_decay: float = 0.01
    schedule: str = "constant"

    def __post_init__(self) -> None:
        check_number("optimizer.lr", self.lr, 0)
        check_number("optimizer.weight_decay", self.weight_decay, 0)
        check_choice("optimizer.schedule", self.schedule, ("constant", "one_cycle"))

    def lr_factor(self, step: int, steps: int) -> float:
        if self.schedule == "constant":
            return 1.0
        done = min(1.0, (step + 0.5) / max(1, steps))
        if done < _WARM_UP:
            return done / _WARM_UP
        return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


class OpenLM(LightningModule):
    """Trains a task's operator policy on an objective, and scores its rollouts.

    `recipe` holds plain values that are saved with the ckpt, to check a resumed run against.
    """

    def __init__(
        self,
        task: Task[Any, Any],
        objective: Objective,
        architecture: Architecture,
        optimizer: Optimizer,
        *,
        seed: int = 0,
        sample: bool = False,
        rollout: str = "auto",
        recipe: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        objective.check(task)
        self.policy = PolicyNetwork(*task.network_shape, architecture, seed)
        self.context = Context(task, self.policy, sample, rollout)
        self.objective, self.optimizer, self.recipe = objective, optimizer, recipe or {}
        self.solver = PolicySolver()
        self.figures: Figures = {}  # of the latest validation or test

    def forward(self, features: Tensor) -> Tensor:
        return self.policy(features)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        return self.objective(self.context, batch)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings, steps = self.optimizer, self.trainer.max_steps
        adamw = torch.optim.AdamW(
            self.parameters(), lr=settings.lr, weight_decay=settings.weight_decay
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(adamw, lambda n: settings.lr_factor(n, steps))
        return {"optimizer": adamw, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_validation_epoch_start(self) -> None:
        self._evaluation = Evaluation(self.context, self.solver, self.device)

    def validation_step(self, batch: Batch | None) -> None:
        if batch is not None:
            self._evaluation.add(batch)

    def on_validation_epoch_end(self) -> None:
        with warnings.catch_warnings():
            # A rank may have had no instance to update its metrics with.
            warnings.filterwarnings("ignore", "The ``compute`` method of metric")
            self.figures = self._evaluation.compute()

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[ckpt.KEY] = ckpt.describe(self.context.task, self.policy, self.recipe)
