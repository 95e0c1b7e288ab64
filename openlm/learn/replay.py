"""The whole training step, from generating to AdamW, as one replayed graph."""

from collections.abc import Callable
from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from openlm.core import clock
from openlm.cuda import paths
from openlm.cuda.graph import Graph
from openlm.evaluation.sets import GeneratedSet, LazyBatch
from openlm.learn import lightning_internals as internals

_WHAT = "The training step"
_INNER_HOOKS = (
    "on_before_backward",
    "on_after_backward",
    "on_before_optimizer_step",
    "on_before_zero_grad",
)


def known_obstacle(trainer: Trainer) -> str | None:
    if trainer.world_size > 1 or internals.has_launcher(trainer):
        return "there are several ranks"
    if trainer.accumulate_grad_batches > 1:
        return "gradients are accumulated"
    for callback in internals.callbacks_of(trainer, Callback):
        if any(
            getattr(type(callback), hook) is not getattr(Callback, hook) for hook in _INNER_HOOKS
        ):
            return f"{type(callback).__name__} wants to be called inside it"
    return None


class ReplayedStep:
    """Warm-up steps are real steps, so a run is the same wherever it was resumed."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.adamw = module.trainer.optimizers[0]
        self._instances: Any = None
        self._obstacle = known_obstacle(module.trainer)
        self._figures: dict[str, Tensor] = {}
        self._lr = torch.zeros((), dtype=torch.float32, device=module.device)
        # A ckpt brings its own optimiser's settings, and its steps may be on the CPU.
        self.adamw.param_groups[0]["fused"] = True
        for state in self.adamw.state.values():
            state["step"] = state["step"].to(module.device, torch.float32)

    def accepts(self, batch: object) -> bool:
        if not (isinstance(batch, LazyBatch) and isinstance(batch.source, GeneratedSet)):
            self._obstacle = self._obstacle or "its batches are not generated on the device"
        if self._obstacle:
            paths.say_once(f"{_WHAT} is not replayed: {self._obstacle}")
        return self._obstacle is None

    def __call__(self, draw: LazyBatch) -> dict[str, Tensor]:
        if draw.source is not self._instances:  # a curriculum's next length has other shapes
            self._instances = draw.source
            self._graph = Graph(self.module.device)
            self._index = torch.zeros(
                len(draw.numbers), dtype=torch.int64, device=self.module.device
            )
            self._checked = False
        self._numbers = draw.numbers
        torch.arange(draw.numbers.start, draw.numbers.stop, out=self._index)
        self._lr.fill_(self.adamw.param_groups[0]["lr"])
        if self._checked:
            self._graph.replay()
            paths.note("replay", _WHAT)
        elif self._graph.warm:
            self._capture_and_check()
        else:
            self._warm_up()
        return self._figures

    def _warm_up(self) -> None:
        module = self.module
        owners = [module.objective, module.context.task, *list(module.modules())[1:]]
        if self._graph.obstacle is None:
            self._graph.warm_up(self._work, owners)
        else:
            self._work()
        self._obstacle = self._graph.obstacle

    def _capture_and_check(self) -> None:
        """Replay this step, undo it, and make it plainly. The two must agree."""
        module = self.module
        changing = self._graph.outside_memory()  # weights, AdamW's state, an objective's own
        start = [memory.clone() for memory in changing]

        def undone(work: Callable[[], object]) -> Tensor:
            try:
                module.seed_step()
                work()
                return self._result()
            finally:
                for memory, saved in zip(changing, start, strict=True):
                    memory.copy_(saved)
                module.seed_step()

        before = self._result()
        replayed = None
        try:
            with clock.untimed():
                undone(lambda: self._graph.capture(self._work))
                replayed = undone(self._graph.replay)
        except Exception as error:
            self._fail(error)
        self._graph.run_aside(self._work)
        plain = self._result()
        if replayed is not None and plain.isfinite().all():
            self._checked = bool((replayed - plain).norm() <= 0.01 * (plain - before).norm())
            if not self._checked:
                self._fail(paths.DisagreementError())

    def _result(self) -> Tensor:
        return parameters_to_vector(self.module.parameters()).detach().clone()

    def _fail(self, error: Exception) -> None:
        paths.warn_of(f"{_WHAT}'s replay", error)
        self._obstacle = "its replay failed"

    def _work(self) -> None:
        module = self.module
        group = self.adamw.param_groups[0]
        figures = module.losses(lambda: self._instances.batch_at(self._index, self._numbers))
        lr = group["lr"]
        # Only here is the rate a tensor, so schedules and ckpt files are those of the plain path.
        # Fused AdamW does the same either way, but torch wants to be told of a capture.
        capturing = module.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        group.update(lr=self._lr, capturable=capturing)
        try:
            with torch.autocast(module.device.type, enabled=False):
                self.adamw.zero_grad()
                figures["loss"].backward()
                module.clip()
                self.adamw.step()
        finally:
            group.update(lr=lr, capturable=False)
        for name, value in figures.items():
            if name not in self._figures:
                self._figures[name] = torch.zeros((), device=module.device)
            if isinstance(value, Tensor):
                self._figures[name].copy_(value.detach().reshape(()))
            else:
                self._figures[name].fill_(value)
