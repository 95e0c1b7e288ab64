"""A pretend CUDA device, so that the code for a GPU runs in every test run.

Its tensors are CPU tensors that say they are on cuda:0, and obey CUDA's rules about mixing devices
and reading back. Its graphs replay only the device's work, as real ones do. Kernels run in the
emulator. It shows nothing about streams, the driver, NCCL, mixed precision, rounding or speed, and
`torch.compile` changes nothing on it.
"""

import ctypes
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor

from openlm.cuda import emulation, launch
from tests.pretend_cuda import graphs, tensors
from tests.pretend_cuda.device import CUDA, Device


@contextmanager
def pretending():
    """Within the block torch has one GPU. Yields its `Device`, which counts what was done on it."""
    device = Device()
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        _replace_torch_cuda(patch, device)
        _run_kernels_in_the_emulator(patch, device)
        for name, on_device in (("device", CUDA), ("is_cuda", True), ("is_cpu", False)):
            patch.setattr(
                Tensor, name, tensors.place_property(device, name, on_device), raising=False
            )
        stack.enter_context(tensors.Placing(device))
        stack.enter_context(tensors.DeviceRules(device))
        yield device


def _replace_torch_cuda(patch, device):
    stream = SimpleNamespace(wait_stream=lambda other: None, is_capturing=device.is_capturing)
    constants = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "pretend",
        "get_device_capability": (7, 5),
        "is_bf16_supported": True,
        "mem_get_info": (2**34, 2**34),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "get_rng_state_all": [],
        "set_rng_state_all": None,
        "set_device": None,
        "empty_cache": None,
        "synchronize": None,
        "Stream": stream,
        "current_stream": stream,
        "stream": nullcontext(),
    }
    for name, value in constants.items():
        patch.setattr(torch.cuda, name, lambda *args, value=value, **kwargs: value)
    patch.setattr(torch.cuda, "default_generators", (torch.Generator(),))
    patch.setattr(torch.cuda, "is_current_stream_capturing", device.is_capturing)
    patch.setattr(torch.cuda, "get_sync_debug_mode", lambda: device.sync_debug_mode)
    patch.setattr(torch.cuda, "set_sync_debug_mode", device.set_sync_debug_mode)
    patch.setattr(torch.cuda, "CUDAGraph", lambda: graphs.Graph(device))
    patch.setattr(torch.cuda, "graph", graphs.capturing)
    patch.setattr(torch.accelerator, "current_accelerator", lambda check_available=False: CUDA)
    patch.setattr(torch.accelerator, "current_stream", lambda: stream)
    patch.setattr(torch, "compile", lambda function, **options: function)

    group = torch._C._group_tensors_by_device_and_dtype  # which the optimisers ask

    def group_by_pretend_device(*args, **kwargs):
        groups = group(*args, **kwargs).items()
        return {(found[0][0][0].device, dtype): found for (_, dtype), found in groups}

    patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", group_by_pretend_device)


def _run_kernels_in_the_emulator(patch, device):
    def run(kernel, place, warps, values):
        name, library = kernel

        def once():
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            assert not library.emulate(ctypes.c_long(warps), False, pointers)

        once()
        device.work.append(name)
        if device.capture is not None:
            device.capture.calls.append(once)

    def load(source, name, index):
        return name, emulation._compiled(source, name, False)

    patch.setattr(launch, "_loaded", load)
    patch.setattr(launch, "_launch", run)
