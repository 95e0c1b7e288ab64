"""Any task's step loop as a replayed graph, a chunk of steps at a time."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from openlm.core import clock
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.trees import leaves, map_tensors, tensors
from openlm.cuda import paths
from openlm.cuda.graph import WARM_UPS, Graph
from openlm.rollout.step import Carry, Stepper

CHUNK = 16  # steps in a graph, and between looks at whether all rows have finished
_LEAST_CHUNKS = 3  # a capture costs more than a chunk of plain steps
_WHAT = "The step loop"

_checked: dict[Hashable, bool] = {}  # whether a kind of loop agreed with the plain one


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
    kind: tuple[object, ...] = (
        repr((stepper.task, stepper.rule)),
        type(network),
        noise is None,
        device,
        compiles,
    )
    kept = paths.current().kept_graphs.pop(_WHAT, None)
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
    modules = network.modules() if isinstance(network, torch.nn.Module) else ()
    owners = [stepper.task, *modules]
    loop, steps = None, 1
    if isinstance(kept, _Loop) and kept.kind == kind and kept.take_over(stepper, carry, noise):
        if kept.graph_still_holds(owners):
            loop = kept
        else:
            carry = kept.hand_back(stepper)
            steps = kept.steps
    del kept  # a graph that does not serve gives up its memory before the next is captured
    if loop is None:
        loop = _Loop(kind, stepper, carry, noise, steps, device)
        if not _prepare(loop, owners, compiles):
            return loop.hand_back(stepper), loop.steps
    paths.note("replay", _WHAT)
    paths.current().compiled |= compiles
    while loop.steps + CHUNK <= limit:
        running = loop.stepper.running(loop.carry)
        if running is not None and not running.any():
            loop.steps = limit
            break
        loop.graph.replay()
        loop.steps += CHUNK
    paths.current().kept_graphs[_WHAT] = loop
    return loop.hand_back(stepper), loop.steps


def _prepare(loop: "_Loop", owners: list[object], compiles: bool) -> bool:
    """Screen and capture a new loop, and say whether it can be replayed."""
    if obstacle := loop.screen(owners):
        paths.say_once(f"{_WHAT} is not replayed: {obstacle}")
        return False
    _checked[loop.kind] = loop.capture(compiles, check=loop.kind not in _checked)
    return _checked[loop.kind]


class _Loop:
    """A rollout in tensors of its own. A later one of the same shapes is copied into them."""

    def __init__(
        self,
        kind: Hashable,
        stepper: Stepper,
        carry: Carry,
        noise: Noise | None,
        steps: int,
        device: torch.device,
    ) -> None:
        self.kind = kind
        self.graph = Graph(device)
        self.steps = steps
        self._keep(stepper, *map_tensors(_own_input, (stepper.policy, stepper.instances, noise)))
        # The carry's tensors may be one another's, or the instances'.
        self.carry: Carry = map_tensors(_own_copy, carry)
        self._counter = torch.full((), steps, dtype=torch.int64, device=device)
        self._changed_shape = False

    def _keep(
        self, stepper: Stepper, policy: Policy, instances: object, noise: Noise | None
    ) -> None:
        self.stepper = Stepper(stepper.task, policy, instances, stepper.rule)
        self.noise = noise

    def take_over(self, stepper: Stepper, carry: Carry, noise: Noise | None) -> bool:
        """Become a rollout that has made one step, if its tensors are shaped as this one's."""
        new = stepper.policy, stepper.instances, noise, carry
        own = self.stepper.policy, self.stepper.instances, self.noise, self.carry
        same_mode = self._counter.is_inference() == torch.is_inference_mode_enabled()
        if stepper.rule is not self.stepper.rule:  # the graph reads the earlier one's tensors
            return False
        if not same_mode or list(map(_form, leaves(new))) != list(map(_form, leaves(own))):
            return False
        targets = iter(tensors(own))
        *inputs, self.carry = map_tensors(lambda tensor: next(targets).copy_(tensor), new)
        self._keep(stepper, *inputs)
        self.steps = 1
        self._counter.fill_(1)
        return True

    def graph_still_holds(self, owners: list[object]) -> bool:
        """Make a real step, and compare its operations with those of the graph."""
        self.steps += 1
        return self.graph.still_holds(
            lambda: self._advance(self.stepper, 1), [self.stepper.instances, *owners]
        )

    def hand_back(self, stepper: Stepper) -> Carry:
        """A copy of the carry. If the task has written to its instances, so does this."""
        for given, own in zip(
            *map(tensors, (stepper.instances, self.stepper.instances)), strict=True
        ):
            if given is not own and not torch.equal(given, own):
                given.copy_(own)
        carry: Carry = map_tensors(Tensor.clone, self.carry)
        return carry

    def screen(self, owners: list[object]) -> str | None:
        """Make a few real steps, and say what would keep a graph from making them."""
        for leaf in leaves(self.carry):
            if not isinstance(leaf, Tensor | None):
                return (
                    f"its state holds a Python {type(leaf).__name__}, where a graph needs tensors"
                )
        while not (self.graph.warm or self.graph.obstacle):
            self.graph.warm_up(
                lambda: self._advance(self.stepper, 1), [self.stepper.instances, *owners]
            )
            self.steps += 1
            if self._changed_shape:
                return "its state changes shape"
        return self.graph.obstacle

    def capture(self, compiles: bool, check: bool) -> bool:
        """Capture a chunk, without counting it. With `check`, a replay must equal plain steps."""
        instances = [x for x in tensors(self.stepper.instances) if x.layout == torch.strided]
        changing = [*tensors(self.carry), *instances, self._counter]
        start = [tensor.clone() for tensor in changing]

        def result_of(work: Callable[[], object]) -> list[Tensor]:
            try:
                work()
                return [tensor.clone() for tensor in changing] if check else []
            finally:
                for tensor, saved in zip(changing, start, strict=True):
                    tensor.copy_(saved)

        try:
            step: Callable[..., Carry] = self.stepper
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
        if list(map(_form, leaves(self.carry))) != list(map(_form, leaves(carry))):
            self.carry = carry
            self._changed_shape = True
            return
        # A new tensor may be a view of a kept one, so those are copied before any is overwritten.
        kept = tensors(self.carry)
        memory = {tensor.untyped_storage().data_ptr() for tensor in kept}
        pairs = [
            (old, tensor.clone() if tensor.untyped_storage().data_ptr() in memory else tensor)
            for old, tensor in zip(kept, tensors(carry), strict=True)
            if old is not tensor
        ]
        for old, tensor in pairs:
            old.copy_(tensor)


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _own_input(tensor: Tensor) -> Tensor:
    """A sparse tensor is left as it is, since no graph is captured with one."""
    return tensor.clone() if tensor.layout == torch.strided else tensor


def _form(leaf: object) -> object:
    if isinstance(leaf, Tensor) and leaf.layout != torch.strided:
        return id(leaf)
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
