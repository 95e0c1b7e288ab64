"""The OpenLM LightningModule."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.core.optimizer import LightningOptimizer
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from openlm.core import ranks, stop
from openlm.core.batch import Batch, Context
from openlm.core.building import Settings, locate
from openlm.core.encoding import check_pairing
from openlm.core.errors import InputError
from openlm.core.keys import digest
from openlm.core.network import Network, Output
from openlm.core.objective import Objective
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.cuda import paths
from openlm.evaluation.driver import Evaluation, MetricValues
from openlm.evaluation.sets import LazyBatch
from openlm.learn import lightning_internals as internals
from openlm.learn.callbacks import Curves
from openlm.learn.optimizer import (
    OptimizerSettings,
    clear_gradients,
    parts_of,
    refuse_unregistered_parameters,
)
from openlm.learn.replay import ReplayedStep
from openlm.rollout import PolicySolver
from openlm.runs import ckpt

_PLAIN_TYPES = frozenset((str, bool, int, type(None)))


class OpenLM(LightningModule):
    """Trains a task's operator policy on an objective, and scores its rollouts.

    `recipe` holds plain values that are saved with the ckpt, to check a resumed run against.
    Validation and testing use the `solver`, which by default is the policy alone.
    """

    def __init__(
        self,
        task: Task,
        objective: Objective | None,
        network: Network,
        optimizer: OptimizerSettings = OptimizerSettings(),  # noqa: B008
        *,
        seed: int = 0,
        sample: bool = False,
        rollout: str = "auto",
        recipe: Settings | None = None,
        solver: Solver | None = None,
    ) -> None:
        super().__init__()
        self.policy = network
        self.context = Context(task, network, sample, rollout)
        check_pairing(task, network)
        if objective is not None:
            objective.check(task)
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(digest(seed, "objective"))
                objective.setup(task, network)
            self.objective_parts = parts_of(objective)
        self.objective = objective
        self.optimizer_settings = optimizer
        self.recipe = recipe or {}
        self.seed = seed
        self.solver = solver or PolicySolver()
        self.figures: MetricValues = {}  # of the latest validation or test
        self._replay: ReplayedStep | None = None
        self._replaying = self._checked_parameters = False

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: str | torch.device | None = None,
        *,
        objective: Objective | None = None,
    ) -> "OpenLM":
        """The module in the ckpt at `checkpoint_path`, moved to the device `map_location`.

        A ckpt names no code to import, so to train on with an `objective` of your own, pass it
        again.
        """
        path = Path(checkpoint_path).expanduser()
        trained = ckpt.load(path)
        contents = ckpt.read(path)
        recipe = contents[ckpt.KEY]["recipe"]
        arguments = dict(recipe.get("objective", {}))
        target = str(arguments.pop("_target_", ""))
        if objective is None and target.startswith("openlm.learn."):
            kind = locate(target)
            objective = (
                kind(**arguments)
                if isinstance(kind, type) and issubclass(kind, Objective)
                else None
            )
        module = cls(
            trained.task,
            objective,
            trained.network.requires_grad_().train(),
            OptimizerSettings(**recipe.get("optimizer", {})),
            seed=recipe.get("seed", 0),
            sample=contents[ckpt.KEY].get("sample", trained.task.samples_by_default),
            recipe=recipe,
        )
        module.load_state_dict(contents["state_dict"], strict=False)
        return module.to(map_location or "cpu")

    def __setattr__(self, name: str, value: object) -> None:
        # Lightning notes each hook's name here, dozens of times a step. A plain value that replaces
        # another needs none of `nn.Module`'s slow checks for parameters and submodules.
        if type(value) in _PLAIN_TYPES and name in self.__dict__:
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)  # type: ignore[arg-type]

    def forward(self, features: Tensor, **more: object) -> Tensor | Output:
        """The network's output for `features`. `more` holds any edges or memory that it takes."""
        return self.policy(features, **more)

    def _required_objective(self) -> Objective:
        if self.objective is None:
            raise InputError("this module has no objective: pass one to load_from_checkpoint")
        return self.objective

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        has_effect = not self._required_objective().sets_weights
        settings = self.optimizer_settings
        adamw = settings.build(self.parameters())
        schedule = torch.optim.lr_scheduler.LambdaLR(
            adamw, lambda n: settings.lr_factor(self._share_done(n + 0.5)) if has_effect else 0.0
        )
        return {"optimizer": adamw, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _share_done(self, steps: float) -> float:
        """Of `trainer.max_steps`, or without a limit on steps, of the time. All ranks agree."""
        timers = internals.callbacks_of(self.trainer, Timer)
        if self.trainer.max_steps >= 0 or not timers:
            return min(1.0, steps / max(1, self.trainer.max_steps))
        spent = timers[0].time_elapsed()
        limit = spent + (timers[0].time_remaining() or 0.0)
        return ranks.of_first_rank(min(1.0, spent / limit) if limit > 0 else 1.0)

    def on_train_start(self) -> None:
        self.gradient_norm = torch.full((), math.nan, device=self.device)
        self._step = torch.zeros((), dtype=torch.int64, device=self.device)
        self._progress = torch.zeros((), dtype=torch.float32, device=self.device)
        self.context = replace(self.context, step=self._step, progress=self._progress)
        self._replay = ReplayedStep(self) if paths.cuda_paths_apply(self.device) else None

    def on_train_batch_start(self, batch: object, batch_idx: int) -> None:
        step = self.global_step
        self._step.fill_(step)
        self._progress.fill_(self._share_done(step))
        self._batch_number = batch_idx
        self.seed_step()
        self._replaying = self._replay is not None and self._replay.accepts(batch)

    def seed_step(self) -> None:
        """Dropout and the like follow from the step, so that they too resume exactly."""
        seed = digest(self.seed, "step", self._batch_number, self.global_rank)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    def training_step(self, batch: Batch | LazyBatch) -> dict[str, Tensor]:
        if self._replaying and self._replay is not None and isinstance(batch, LazyBatch):
            return self._replay(batch)
        outputs = self.losses(lambda: batch.batch if isinstance(batch, LazyBatch) else batch)
        ranks.stop_together()  # the backward pass exchanges gradients
        return outputs

    def losses(self, make_batch: Callable[[], Batch]) -> dict[str, Tensor]:
        objective = self._required_objective()
        with stop.interruptible():
            outputs: dict[str, Tensor] = objective(self.context, make_batch())
        if not self._checked_parameters:
            if not (isinstance(outputs, dict) and isinstance(outputs.get("loss"), Tensor)):
                raise InputError('an objective must return a dict, with a tensor under "loss"')
            refuse_unregistered_parameters(outputs["loss"], self.parameters())
            self._checked_parameters = True
        return outputs

    # A replayed step has done all of the following by the time that Lightning asks.

    def optimizer_zero_grad(
        self, epoch: int, batch_idx: int, optimizer: torch.optim.Optimizer
    ) -> None:
        if not self._replaying:
            clear_gradients(optimizer)

    def backward(self, loss: Tensor, *args: object, **kwargs: object) -> None:
        if not self._replaying:
            super().backward(loss, *args, **kwargs)

    def optimizer_step(
        self,
        epoch: int,
        batch_idx: int,
        optimizer: torch.optim.Optimizer | LightningOptimizer,
        optimizer_closure: Callable[[], float] | None = None,
    ) -> None:
        if self._replaying and optimizer_closure is not None:
            optimizer_closure()
            return
        if self._replay is not None:  # as a graph's warm-up rounds it, wherever that falls in a run
            optimizer.param_groups[0]["lr"] = float(np.float32(optimizer.param_groups[0]["lr"]))
        optimizer.step(closure=optimizer_closure)

    def configure_gradient_clipping(
        self, optimizer: torch.optim.Optimizer, *args: object, **kwargs: object
    ) -> None:
        self.clip()  # in mixed precision, Lightning's own refuses a fused optimiser

    def clip(self) -> None:
        """It also notes the norm before clipping, for the steps that a curve shows."""
        limit = self.trainer.gradient_clip_val
        is_shown = self._replay is not None or internals.is_logged(
            self.trainer, self.global_step + 1
        )
        if not (limit or is_shown) or self._required_objective().sets_weights:
            return
        weights = [weight for weight in self.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([cast(Tensor, weight.grad) for weight in weights])
        self.gradient_norm.copy_(norm)
        if limit and self.trainer.gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(weights, limit)
        elif limit:
            torch.nn.utils.clip_grads_with_norm_(weights, limit, norm)

    def on_train_end(self) -> None:
        self._replay, self._replaying = None, False  # Lightning is about to move the weights

    def on_validation_epoch_start(self) -> None:
        self._evaluation = Evaluation(self.context, self.solver, self.device)

    def validation_step(self, batch: Batch | LazyBatch | None) -> None:
        if isinstance(batch, LazyBatch):
            for _ in self._evaluation.run(batch.source, batch.numbers):
                pass
        elif batch is not None:
            self._evaluation.solve_batch(batch)

    def validate_aside(self) -> MetricValues:
        """The figures of a validation between two steps, outside Lightning's own loop."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            with self.trainer.precision_plugin.val_step_context():
                self.on_validation_epoch_start()
                for batch in internals.validation_batches(self.trainer):
                    self.validation_step(batch)
            return self._evaluation.compute()
        finally:
            for module, was_training in modes.items():
                module.training = was_training

    def on_validation_epoch_end(self) -> None:
        self.figures = self._evaluation.compute()
        split = "test" if self.trainer.testing else "val"
        known = {
            f"{split}/{k}": float(value) for k, value in self.figures.items() if value is not None
        }
        # `Curves` writes these itself. Without it they go to the loggers, and `test` returns them.
        ours = internals.callbacks_of(self.trainer, Curves)
        self.log_dict(known, logger=False if ours else None, sync_dist=True, reduce_fx="max")

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end

    def on_save_checkpoint(self, checkpoint: internals.Checkpoint) -> None:
        described = ckpt.describe(self.context.task, self.policy, self.recipe)
        checkpoint[ckpt.KEY] = described | {"sample": self.context.sample}
