"""Watching some work's operations: to see whether a graph can hold it, and to stand in for one."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode

from openlm.core.trees import leaves, map_tensors, tensors

_READING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_READING_METHODS = (Tensor.tolist, Tensor.numpy, Tensor.cpu, Tensor.__array__)


@dataclass
class Trace:
    """What some work did. Two runs of work that a graph can hold have equal `signature`s."""

    on_gpu: bool = False  # then a graph would skip whatever the work does with CPU tensors
    obstacle: str | None = None  # the first thing that a capture would fail on, or get wrong
    stray: Tensor | None = None  # the CPU tensor that is the obstacle, if one is
    # Each operation, with its Python numbers and the addresses of its tensors from outside.
    signature: list[tuple[object, ...]] = field(default_factory=list)
    calls: list[Callable[[], object]] | None = None  # to run them again, if they are kept
    _made: set[int] = field(default_factory=set)
    _inputs: list[Tensor] = field(default_factory=list)  # alive, so that no address is used again
    _numbers: list[Tensor] = field(default_factory=list)  # Python numbers that torch has wrapped

    def add(self, name: str, arguments: object, results: object) -> None:
        self.signature.append((name, *map(self._describe, leaves(arguments))))
        given = set(map(_address, tensors(arguments)))
        self._made |= set(map(_address, tensors(results))) - given

    def _describe(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return repr(value) if isinstance(value, int | float) else None
        if _address(value) in self._made:
            return tuple(value.shape)
        self._inputs.append(value.detach())
        return tuple(value.shape), value.data_ptr()

    def note_number(self, wrapped: Tensor) -> None:
        """It is no stray CPU tensor, since its value is in the signature as any number's is."""
        self._numbers.append(wrapped)

    def is_number(self, tensor: Tensor) -> bool:
        return any(_address(tensor) == _address(number) for number in self._numbers)

    def stray_cpu_tensor(self, arguments: object, results: object) -> Tensor | None:
        """One that an operation reads, writes or makes, where a graph holds only a GPU's work."""
        if not self.on_gpu:
            return None
        on_cpu = (tensor for tensor in tensors((arguments, results)) if tensor.is_cpu)
        return next((tensor for tensor in on_cpu if not self.is_number(tensor)), None)

    def outside_memory(self) -> list[torch.UntypedStorage]:
        """What was there before the work, and so all that it can have changed."""
        return list({_address(one): one.untyped_storage() for one in self._inputs}.values())

    def difference(self, other: "Trace") -> str | None:
        for ours, theirs in zip(self.signature, other.signature, strict=False):
            if ours != theirs:
                return (
                    f"{ours[0]} takes a Python number, a shape or a tensor that changes every step"
                )
        return None if len(self.signature) == len(other.signature) else "its operations change"

    @torch.no_grad()
    def replay(self) -> None:
        """As a CUDA graph does: the same operations on the same memory, with no Python between."""
        for call in self.calls or ():
            call()


_active: list[Trace] = []


def note_launch(name: str, arguments: Sequence[object], launch: Callable[[], None]) -> None:
    for trace in _active:
        trace.add(name, arguments, ())
        if trace.calls is not None:
            trace.calls.append(launch)


@contextmanager
def traced(device: torch.device, keep_calls: bool = False) -> Iterator[Trace]:
    """The block runs as usual, whatever obstacle is found in it."""
    trace = Trace(on_gpu=device.type == "cuda", calls=[] if keep_calls else None)
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(_noting_stalls(trace))
        stack.enter_context(_HostWatch(trace))
        stack.enter_context(operation_watch()(trace))
        _active.append(trace)
        stack.callback(_active.pop)
        yield trace


@contextmanager
def _noting_stalls(trace: Trace) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)
    if any("called a synchronizing" in str(one.message) for one in caught):
        trace.obstacle = trace.obstacle or "an operation waits for the device"


class _HostWatch(TorchFunctionMode):
    """Sees the copies to and from the host, which are no operations on a CPU."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        makes = function in (torch.tensor, torch.as_tensor) and kwargs.get("device") is not None
        if function in _READING_METHODS:
            self.trace.obstacle = self.trace.obstacle or f"{function.__name__}() reads back"
        elif function is Tensor.new_tensor or (
            makes and not (args and isinstance(args[0], Tensor))
        ):
            self.trace.obstacle = (
                self.trace.obstacle or f"{function.__name__}() copies from the host"
            )
        return function(*args, **kwargs)


@cache
def operation_watch() -> Callable[[Trace], AbstractContextManager[object]]:
    """The class is private to torch. Where it cannot be imported, nothing is replayed."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class OperationWatch(TorchDispatchMode):
        def __init__(self, trace: Trace) -> None:
            super().__init__()
            self.trace = trace

        def __torch_dispatch__(
            self,
            operation: OpOverload,
            types: object,
            args: Sequence[object] = (),
            kwargs: dict[str, object] | None = None,
        ) -> object:
            kwargs = kwargs or {}
            if torch.is_inference_mode_enabled():  # where composite operations arrive whole
                with self:
                    result = operation.decompose(*args, **kwargs)
                if result is not NotImplemented:
                    return result
            result = operation(*args, **kwargs)
            try:
                if operation.namespace != "profiler":
                    _note(self.trace, operation, args, kwargs, result)
            except Exception:  # such as on a sparse tensor, which has no address
                self.trace.obstacle = self.trace.obstacle or f"{operation} cannot be traced"
            return result

    return OperationWatch


def _note(
    trace: Trace, operation: OpOverload, args: Any, kwargs: dict[str, object], result: Any
) -> None:
    name = str(operation).split(".")[1]
    if name == "lift_fresh":  # a tensor made from Python's values
        if result.dim():
            trace.obstacle = trace.obstacle or "a list or an array is copied from the host"
        elif result.is_cpu:
            trace.note_number(result)
        trace.add(name, result.item() if result.is_cpu and not result.dim() else None, result)
        return
    # Inside torch, a Python number may become a CPU tensor, and then get another dtype.
    wraps_number = name in ("scalar_tensor", "_to_copy") and result.is_cpu and not result.dim()
    if wraps_number and all(map(trace.is_number, tensors(args))):
        trace.note_number(result)
    if _reads_back(name, operation, args):
        trace.obstacle = (
            trace.obstacle or f"{name.replace('_local_scalar_dense', 'item')}() reads back"
        )
    stray = trace.stray_cpu_tensor((args, kwargs), result)
    if stray is not None and trace.obstacle is None:
        trace.obstacle = f"{name}() uses a CPU tensor of shape {tuple(stray.shape)}"
        trace.stray = stray
    trace.add(name, (args, kwargs), result)
    if trace.calls is not None and not (
        operation.is_view or torch.Tag.inplace_view in operation.tags
    ):
        # Aliases keep the memory, and the shapes as they are now.
        aliases = map_tensors(Tensor.detach, (args, kwargs, result))
        trace.calls.append(partial(_repeat, operation, *aliases))


def _reads_back(name: str, operation: OpOverload, args: Any) -> bool:
    if name in ("index", "index_put", "index_put_"):
        by_mask = any(index.dtype in (torch.bool, torch.uint8) for index in tensors(args[1]))
        return by_mask and (name == "index" or args[2].dim() > 0)
    return bool(_READING_TAGS & set(operation.tags))


def _repeat(
    operation: OpOverload, args: Sequence[object], kwargs: dict[str, object], kept: object
) -> None:
    for old, new in zip(tensors(kept), tensors(operation(*args, **kwargs)), strict=True):
        if old.data_ptr() != new.data_ptr():
            old.copy_(new)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
