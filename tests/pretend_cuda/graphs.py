"""Graphs of the pretend device. They repeat its work on the same memory, and none of the CPU's."""

from contextlib import contextmanager

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from tests.pretend_cuda.device import is_on_device, memory_of, tensors_in


class Graph:
    def __init__(self, device):
        self.device, self.calls = device, []
        self.overwritten = []  # tensors with their values from before the capture
        self._made = set()  # the ids of the storages that the capture has made

    def record(self, operation, args, kwargs):
        """Runs the operation, since later ones need its result. `capturing` then undoes it."""
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        parameters = operation._schema.arguments
        by_name = dict(zip((one.name for one in parameters), args, strict=False)) | kwargs
        written = [
            by_name.get(x.name) for x in parameters if x.alias_info and x.alias_info.is_write
        ]
        for tensor in tensors_in(written):
            if id(memory_of(tensor)) not in self._made:
                self.overwritten.append((tensor.detach(), tensor.clone()))
        result = operation(*args, **kwargs)
        if not written:
            self._made |= {id(memory_of(tensor)) for tensor in tensors_in(result)}
        # A CPU tensor is read once, as a number, so the graph keeps its present value.
        kept_args, kept_kwargs = tree_map_only(
            Tensor, lambda x: x.detach() if is_on_device(x) else x.clone(), (args, kwargs)
        )
        outputs = [tensor.detach() for tensor in tensors_in(result)]

        def repeat():
            again = tensors_in(operation(*kept_args, **kept_kwargs))
            for old, new in zip(outputs, again, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        self.calls.append(repeat)
        return result

    def replay(self):
        self.device.work.append("replay")
        with _unwatched():
            for call in self.calls:
                call()


@contextmanager
def capturing(graph, stream=None):
    """`torch.cuda.graph`. Afterwards the device's memory is as if nothing had run."""
    graph.device.capture = graph
    graph.device.captures += 1
    try:
        yield
    finally:
        graph.device.capture = None
        with _unwatched():
            for tensor, before in reversed(graph.overwritten):
                tensor.copy_(before)


@contextmanager
def _unwatched():
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.inference_mode():
        yield
