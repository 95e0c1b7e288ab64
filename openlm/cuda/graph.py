"""Work as one replayed CUDA graph. On a CPU, a trace of its operations stands in for the graph."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from openlm.core.trees import leaves, tensors
from openlm.cuda import paths, tracing

WARM_UPS = 3  # one to make lazy state, such as AdamW's and cuBLAS's, and two to compare


class Graph:
    """Every call does its work exactly once. The work changes its tensors in place.

    A graph holds addresses, not tensors, so this object must not outlive a move to another device.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.warm_ups = 0
        self.obstacle: str | None = None  # why the work cannot be captured
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._trace: tracing.Trace | None = None  # it keeps the work's inputs alive
        self._graph: torch.cuda.CUDAGraph | tracing.Trace | None = None
        try:
            tracing.operation_watch()
        except ImportError:
            self.obstacle = "this version of torch cannot trace operations"

    @property
    def warm(self) -> bool:
        return self.warm_ups >= WARM_UPS

    @property
    def captured(self) -> bool:
        return self._graph is not None

    def outside_memory(self) -> list[torch.UntypedStorage]:
        return [] if self._trace is None else self._trace.outside_memory()

    def warm_up(self, work: Callable[[], object], owners: Sequence[object] = ()) -> None:
        """Do the work for real, and look for obstacles: a failed capture is hard to undo.

        `owners` are the objects whose code the work runs. A graph would not see their Python
        numbers change, and an obstacle that is one of their attributes is named.
        """
        self.warm_ups += 1
        if self.warm_ups == 1:
            self.run_aside(work)
            return
        earlier = self._trace
        self._trace, obstacle = self._screen(work, owners, watch_numbers=self.warm)
        changed = None if earlier is None else self._trace.difference(earlier)
        self.obstacle = self.obstacle or self._trace.obstacle or changed or obstacle

    def still_holds(self, work: Callable[[], object], owners: Sequence[object]) -> bool:
        """Do the work for real, and say whether it is what was warmed up, on the same memory."""
        trace, obstacle = self._screen(work, owners, watch_numbers=True)
        same = self._trace is not None and trace.difference(self._trace) is None
        return same and not (trace.obstacle or obstacle)

    def _screen(
        self, work: Callable[[], object], owners: Sequence[object], watch_numbers: bool
    ) -> tuple[tracing.Trace, str | None]:
        """The work's trace, and a message if it changed a Python number of the owners."""
        before = _python_numbers(owners)
        with self._own_stream(), tracing.traced(self.device) as trace:
            work()
        if trace.stray is not None:
            name = _name_of(trace.stray, owners) or "it"
            trace.obstacle = f"{trace.obstacle}, which a graph would skip: put {name} on the GPU"
        changed = _python_numbers(owners) - before if watch_numbers else None
        return trace, f"{min(changed)[0]} changes in Python" if changed else None

    def run_aside(self, work: Callable[[], object]) -> None:
        """Do the work plainly, on the stream that will capture it."""
        with self._own_stream():
            work()

    def capture(self, work: Callable[[], object]) -> None:
        if self._stream is None:
            with self._own_stream(), tracing.traced(self.device, keep_calls=True) as recording:
                work()
            if recording.obstacle:
                raise RuntimeError(recording.obstacle)
            self._graph = recording
            return
        graph = torch.cuda.CUDAGraph()
        collecting = gc.isenabled()
        gc.disable()  # an older graph must not be freed during the capture
        try:
            # The outer context puts the stream back if the capture fails.
            with self._own_stream(), torch.cuda.graph(graph, stream=self._stream):
                work()
        finally:
            if collecting:
                gc.enable()
        self._graph = graph
        self.replay()  # a capture runs nothing

    def replay(self) -> None:
        if self._graph is None:
            raise RuntimeError("nothing has been captured")
        with torch.autocast(self.device.type, enabled=False):
            self._graph.replay()

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        paths.current().in_graph = True
        try:
            if self._stream is None:
                yield
                return
            self._stream.wait_stream(torch.cuda.current_stream(self.device))
            with torch.cuda.stream(self._stream):
                yield
            torch.cuda.current_stream(self.device).wait_stream(self._stream)
        finally:
            paths.current().in_graph = False


def _attributes(owners: Sequence[object]) -> Iterator[tuple[str, object]]:
    for owner in owners:
        for name, value in getattr(owner, "__dict__", {}).items():
            yield f"{type(owner).__name__}.{name}", value


def _name_of(tensor: Tensor, owners: Sequence[object]) -> str | None:
    for name, value in _attributes(owners):
        if any(own is tensor for own in tensors(value)):
            return name
    return None


def _python_numbers(owners: Sequence[object]) -> set[tuple[str, tuple[str, ...]]]:
    return {(name, _numbers(value)) for name, value in _attributes(owners)}


def _numbers(value: object) -> tuple[str, ...]:
    return tuple(repr(leaf) if isinstance(leaf, int | float) else "" for leaf in leaves(value))
