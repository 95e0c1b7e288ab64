"""Where tensors go, and which operations CUDA would refuse."""

import sys

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tests.pretend_cuda.device import is_on_device, memory_of, put_on_device, tensors_in

READING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


def place_property(device, name, on_device):
    """`Tensor.device` or the like. Inside one of its own calls, torch is told the truth."""
    real = getattr(torch._C.TensorBase, name)

    def get(tensor):
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if is_on_device(tensor) and not (device.in_call and asker.startswith("torch.")):
            return on_device
        with torch._C.DisableTorchFunction():
            return real.__get__(tensor)

    return property(get)


def _is_cuda(place):
    return isinstance(place, int) or torch.device(place).type == "cuda"


class Placing(TorchFunctionMode):
    """Turns a request for CUDA into one for the CPU, and notes where the result belongs."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name in ("__get__", "__set__", "_parse_to") or function is torch.device:
            return function(*args, **kwargs)
        from_device = any(map(is_on_device, tensors_in((args, kwargs))))
        if from_device and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if from_device and name == "tolist":
            self.device.wait()
        if function is torch.as_tensor and isinstance(args[0], Tensor) and "device" in kwargs:
            function, name = Tensor.to, "to"
        named = None
        if name in ("to", "cpu", "cuda"):
            named, dtype, copy = self._target_of_move(name, args, kwargs)
            copy = copy or named != is_on_device(args[0])
            function, args, kwargs = Tensor.to, (args[0], dtype or args[0].dtype), {"copy": copy}
        elif kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            named, kwargs["device"] = _is_cuda(kwargs["device"]), "cpu"
        to_device = from_device if named is None else named
        from_python = name in ("tensor", "as_tensor", "new_tensor") and not torch.is_tensor(
            args[-1]
        )
        if to_device and from_python:
            self.device.wait()
        return self._call(function, args, kwargs, to_device, named is not None)

    def _target_of_move(self, name, args, kwargs):
        """Whether the result is on the device, its dtype if one is given, and whether to copy."""
        copy = kwargs.pop("copy", False)
        if name != "to":
            return name == "cuda", None, copy
        if args[1:] and isinstance(args[1], Tensor):
            return is_on_device(args[1]), args[1].dtype, copy
        place, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
        return is_on_device(args[0]) if place is None else _is_cuda(place), dtype, copy

    def _call(self, function, args, kwargs, to_device, names_device):
        device = self.device
        before = device.in_call, device.call_is_on_device, device.call_names_device
        # A number that is assigned to elements travels as a CPU tensor, as on a real GPU.
        makes_on_device = to_device and function is not Tensor.__setitem__
        device.in_call, device.call_is_on_device = True, makes_on_device
        device.call_names_device = names_device
        try:
            result = function(*args, **kwargs)
        finally:
            device.in_call, device.call_is_on_device, device.call_names_device = before
        if to_device and function is Tensor.__deepcopy__:
            put_on_device(result)
        return result


class DeviceRules(TorchDispatchMode):
    """Sees every operation, those of the backward pass too."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._run(operation, args, kwargs or {})

    def _run(self, operation, args, kwargs):
        device, name = self.device, operation._schema.name.partition("::")[2]
        if torch.is_inference_mode_enabled():  # where composite operations arrive whole
            with self:
                result = operation.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        given = [] if name == "lift_fresh" else tensors_in((args, kwargs))
        from_device = any(map(is_on_device, given))
        is_placed_by_call = device.call_names_device or not given
        to_device = device.call_is_on_device if is_placed_by_call else from_device
        if not (from_device or to_device) or operation.namespace == "profiler":
            return operation(*args, **kwargs)
        if device.failure is not None:
            raise RuntimeError(device.failure)
        self._check(name, operation, args, given, moves=from_device != to_device)
        if device.capture is None:
            result = operation(*args, **kwargs)
        else:
            result = device.capture.record(operation, args, kwargs)
        old_memory = [memory_of(tensor) for tensor in given]
        for tensor in tensors_in(result):
            if to_device and not any(memory_of(tensor) is old for old in old_memory):
                put_on_device(tensor)
        if not (operation.is_view or "empty" in name):
            device.work.append(name)
        return result

    def _check(self, name, operation, args, given, moves):
        on_host = [tensor for tensor in given if not is_on_device(tensor)]
        if name in INDEXING:
            indices = tensors_in(args[1])
            by_mask = any(index.dtype in (torch.bool, torch.uint8) for index in indices)
            if by_mask and (name == "index" or args[2].dim()):
                self.device.wait()
            if is_on_device(args[0]) and not all(map(is_on_device, indices)):
                self.device.wait()  # CUDA copies such indices over
                on_host = [x for x in on_host if not any(x is index for index in indices)]
        elif READING_TAGS & set(operation.tags):
            self.device.wait()
        if name in ("copy_", "_to_copy"):
            if on_host or moves:
                self.device.wait()
        elif not moves and name != "set_":
            # A CPU tensor without dimensions may be read as a number, but not written or joined.
            is_written = name.endswith("_") and any(args[0] is tensor for tensor in on_host)
            if is_written or any(x.dim() or name in ("cat", "stack") for x in on_host):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
