"""Work as one replayed CUDA graph. On a CPU, a trace of its operations stands in for the graph."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from openlm.core.trees import leaves
from openlm.cuda import paths, tracing

WARM_UPS = 3  # one to make lazy state, such as AdamW's and cuBLAS's, and two to compare


class Graph:
    """Every call does its work exactly once. The work changes its tensors in place.

    A graph holds addresses, not tensors, so this object must not outlive a move to another device.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.warm_ups = device, 0
        self.obstacle: str | None = None  # why the work cannot be captured
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._trace: tracing.Trace | None = None  # it keeps the work's inputs alive
        self._graph: Any = None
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

    def warm_up(self, work: Callable[[], Any]) -> None:
        """Do the work for real, and look for obstacles: a failed capture is hard to undo."""
        self.warm_ups += 1
        if self.warm_ups == 1:
            self.run_aside(work)
            return
        with self._own_stream(), tracing.traced(self.device) as trace:
            work()
        changed = None if self._trace is None else trace.difference(self._trace)
        self._trace, self.obstacle = trace, self.obstacle or trace.obstacle or changed

    def run_aside(self, work: Callable[[], Any]) -> None:
        """Do the work plainly, on the stream that will capture it."""
        with self._own_stream():
            work()

    def capture(self, work: Callable[[], Any]) -> None:
        if self._stream is None:
            with self._own_stream(), tracing.traced(self.device, keep_calls=True) as recording:
                work()
            if recording.obstacle:
                raise RuntimeError(recording.obstacle)
            self._graph = recording
            return
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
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


def plain_attributes(*owners: Any) -> list[tuple[str, Any]]:
    """The Python numbers that objects hold. A graph would not see them change."""
    return [
        (f"{type(owner).__name__}.{name}", _numbers(value))
        for owner in owners
        for name, value in getattr(owner, "__dict__", {}).items()
    ]


def _numbers(value: Any) -> tuple[str, ...]:
    return tuple(repr(leaf) if isinstance(leaf, int | float) else "" for leaf in leaves(value))
