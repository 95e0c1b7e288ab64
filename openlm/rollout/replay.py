"""Any task's step loop as a replayed graph, a chunk of steps at a time."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from openlm.core import clock
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.trees import leaves, map_tensors, tensors
from openlm.cuda import paths
from openlm.cuda.graph import WARM_UPS, Graph, plain_attributes
from openlm.rollout.step import Carry, Stepper

CHUNK = 16  # steps in a graph, and between looks at whether all rows have finished
_LEAST_CHUNKS = 3  # every rollout captures anew, which costs more than a chunk of plain steps
_WHAT = "The step loop"

_checked: dict[Any, bool] = {}  # whether a kind of loop agreed with the plain one


def replay_steps(
    stepper: Stepper,
    carry: Carry,
    noise: Noise | None,
    limit: int,
    network: Policy,
    device: torch.device,
) -> tuple[Carry, int]:
    """Make as many of `limit` steps as can be replayed. The plain loop goes on from the result."""
    compiles = paths.current().compile
    kind = repr(stepper.task), type(network), noise is None, device, compiles
    if limit < 1 + WARM_UPS + _LEAST_CHUNKS * CHUNK:
        return carry, 0
    if _checked.get(kind) is False:
        paths.warn_of(f"{_WHAT}'s replay", "it failed earlier in this process")
        return carry, 0
    # The first step gives a network's memory its shape.
    carry = stepper(carry, None if noise is None else noise.uniform(1)[:, 0])
    if any(tensor.layout != torch.strided for tensor in tensors(carry)):
        paths.say_once(f"{_WHAT} is not replayed: its state holds a sparse tensor")
        return carry, 1
    loop = _Loop(stepper, carry, noise, device)
    modules = network.modules() if isinstance(network, torch.nn.Module) else ()
    if obstacle := loop.screen([stepper.task, stepper.instances, *modules]):
        paths.say_once(f"{_WHAT} is not replayed: {obstacle}")
        return loop.carry, loop.steps
    if not loop.capture(compiles, check=kind not in _checked):
        _checked[kind] = False
        return loop.carry, loop.steps
    _checked[kind] = True
    paths.note("replay", _WHAT)
    paths.current().compiled |= compiles
    while loop.steps + CHUNK <= limit:
        running = stepper.running(loop.carry)
        if running is not None and not running.any():
            return loop.carry, limit
        loop.graph.replay()
        loop.steps += CHUNK
    return loop.carry, loop.steps


class _Loop:
    """A rollout whose carry stays in the same tensors."""

    def __init__(
        self, stepper: Stepper, carry: Carry, noise: Noise | None, device: torch.device
    ) -> None:
        self.stepper, self.noise, self.graph = stepper, noise, Graph(device)
        # Its tensors get memory of their own, as they may be one another's, or the instances'.
        self.carry: Carry = map_tensors(_own_copy, carry)
        self.steps, self._counter = 1, torch.ones((), dtype=torch.int64, device=device)
        self._changed_shape = False

    def screen(self, owners: list[Any]) -> str | None:
        """Make a few real steps, and say what would keep a graph from making them."""
        for leaf in leaves(self.carry):
            if not isinstance(leaf, Tensor | None):
                return (
                    f"its state holds a Python {type(leaf).__name__}, where a graph needs tensors"
                )
        while not (self.graph.warm or self.graph.obstacle):
            before = plain_attributes(*owners)
            self.graph.warm_up(lambda: self._advance(self.stepper, 1))
            self.steps += 1
            if self._changed_shape:
                return "its state changes shape"
        if self.graph.obstacle:
            return self.graph.obstacle
        changed = set(plain_attributes(*owners)) - set(before)
        return f"{min(changed)[0]} changes in Python" if changed else None

    def capture(self, compiles: bool, check: bool) -> bool:
        """Capture a chunk, without counting it. With `check`, a replay must equal plain steps."""
        changing = [*tensors(self.carry), self._counter]
        start = [tensor.clone() for tensor in changing]

        def result_of(work: Callable[[], Any]) -> list[Tensor]:
            try:
                work()
                return [tensor.clone() for tensor in changing] if check else []
            finally:
                for tensor, saved in zip(changing, start, strict=True):
                    tensor.copy_(saved)

        try:
            step: Any = self.stepper
            if compiles:
                step = torch.compile(self.stepper.__call__, dynamic=False)
                with clock.untimed():
                    result_of(lambda: self.graph.run_aside(lambda: self._advance(step, 2)))
                # A trace cannot see into compiled code, so on a CPU the stand-in calls it again.
                if self.graph.device.type == "cpu":
                    self.graph.replay = lambda: self._advance(step, CHUNK)  # type: ignore[method-assign]
            if not (compiles and self.graph.device.type == "cpu"):
                result_of(lambda: self.graph.capture(lambda: self._advance(step, CHUNK)))
            if check:
                with clock.untimed():
                    plain = result_of(lambda: self._advance(self.stepper, CHUNK))
                    if not _agree(result_of(self.graph.replay), plain, exactly=not compiles):
                        raise paths.DisagreementError
        except Exception as error:
            paths.warn_of(f"{_WHAT}'s replay", error)
            return False
        return True

    def _advance(self, step: Callable[..., Carry], count: int) -> None:
        uniforms = None
        if self.noise is not None:
            ahead = torch.arange(count, device=self._counter.device)[:, None]
            uniforms = self.noise.uniform_at(self._counter + ahead)
        carry = self.carry
        for number in range(count):
            carry = step(carry, None if uniforms is None else uniforms[number])
        self._counter += count
        kept, new = leaves(self.carry), leaves(carry)
        if list(map(_form, kept)) != list(map(_form, new)):
            self.carry, self._changed_shape = carry, True
            return
        # A new tensor may be a view of a kept one, so those are copied before any is overwritten.
        memory = {tensor.untyped_storage().data_ptr() for tensor in tensors(kept)}
        pairs = [
            (old, tensor.clone() if tensor.untyped_storage().data_ptr() in memory else tensor)
            for old, tensor in zip(kept, new, strict=True)
            if old is not tensor
        ]
        for old, tensor in pairs:
            old.copy_(tensor)


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _form(leaf: Any) -> Any:
    return (leaf.shape, leaf.dtype, leaf.device) if isinstance(leaf, Tensor) else type(leaf)


def _agree(replayed: list[Tensor], plain: list[Tensor], exactly: bool) -> bool:
    """Compiled code rounds differently, which may send a few rows another way."""
    for one, other in zip(replayed, plain, strict=True):
        if one.is_floating_point():
            same = torch.isclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)
        else:
            same = one == other
        if int((~same).sum()) > (0 if exactly else 0.02 * same.numel()):
            return False
    return True
