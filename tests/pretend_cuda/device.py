"""The pretend device's state, and which tensors are on it."""

import warnings
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)


@dataclass
class Device:
    work: list = field(default_factory=list)  # the names of the operations, kernels and replays
    captures: int = 0
    capture: object = None  # the graph that is being captured
    failure: str | None = None  # if set, every operation on the device raises it
    sync_debug_mode: object = 0
    # About the call of torch's Python API that is running:
    in_call: bool = False
    call_is_on_device: bool = False
    call_names_device: bool = False

    def is_capturing(self):
        return self.capture is not None

    def set_sync_debug_mode(self, mode):
        self.sync_debug_mode = mode

    def wait(self):
        """The host waits for the device, as it must to read a value or to copy to or from it."""
        if self.capture is not None:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        if self.sync_debug_mode == "warn":
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def memory_of(tensor):
    """What carries the mark. Views share a storage, and a sparse tensor has none."""
    while torch._C._functorch.is_batchedtensor(tensor):  # within torch.vmap
        tensor = torch._C._functorch.get_unwrapped(tensor)
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def is_on_device(tensor):
    return getattr(memory_of(tensor), "on_pretend_device", False)


def put_on_device(tensor):
    memory_of(tensor).on_pretend_device = True
