"""Launching a CUDA C++ kernel on torch tensors. NVRTC compiles it, so no compiler is needed."""

import ctypes
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from openlm.core.errors import import_extra
from openlm.cuda import emulation, tracing
from openlm.cuda.emulation import CValue

_WARPS_PER_BLOCK = 4
_PRELUDE = Path(__file__).with_name("prelude.cuh")
_POINTERS = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "short": torch.int16,
    "int": torch.int32,
    "i64": torch.int64,
    "float": torch.float32,
    "double": torch.float64,
}
_NUMBERS: dict[str, Callable[..., CValue]] = {"i64": ctypes.c_int64, "float": ctypes.c_float}


class CudaKernel:
    """The function that a .cu file is named after. Its first parameter is the number of warps.

    `definitions` are lines of C++ that go before the file.
    """

    def __init__(self, path: Path, definitions: str = "") -> None:
        self.path = path
        self.definitions = definitions
        self.name = path.stem

    @cached_property
    def source(self) -> str:
        before = f"{_PRELUDE.read_text()}\n{self.definitions}"
        return f'{before}\n#line 1 "{self.path.name}"\n{self.path.read_text()}'

    @cached_property
    def parameters(self) -> dict[str, tuple[str, bool]]:
        """Each name's type, and whether it is a pointer."""
        listed = re.findall(rf"__global__ void .*?\b{self.name}\((.*?)\)", self.source, re.DOTALL)
        found = re.findall(r"(\w+)(\*?) (\w+)\s*(?:,|$)", listed[0])
        return {name: (kind, bool(star)) for kind, star, name in found}

    def __call__(self, **arguments: Tensor | float) -> None:
        """A bad address would end the whole CUDA context, so the arguments are checked first."""
        if arguments.keys() != self.parameters.keys():
            raise TypeError(
                f"{self.name}: wrong arguments {arguments.keys() ^ self.parameters.keys()}"
            )
        ordered = [arguments[name] for name in self.parameters]
        device = next(x.device for x in ordered if isinstance(x, Tensor))
        values = [self._value(name, arguments[name], device) for name in self.parameters]
        warps = int(ordered[0])
        if not warps:
            return

        def run() -> None:
            if device.type == "cpu":
                emulation.run(self.source, self.name, warps, ordered, values)
            else:
                _launch(_loaded(self.source, self.name, device.index), device, warps, values)

        run()
        tracing.note_launch(self.name, ordered, run)

    def _value(self, name: str, argument: Tensor | float, device: torch.device) -> CValue:
        kind, is_pointer = self.parameters[name]
        if is_pointer != isinstance(argument, Tensor):
            raise TypeError(f"{self.name}: {name} must be a {'tensor' if is_pointer else 'number'}")
        if not isinstance(argument, Tensor):
            return _NUMBERS[kind](argument)
        if (argument.dtype, argument.device) != (
            _POINTERS[kind],
            device,
        ) or not argument.is_contiguous():
            raise TypeError(f"{self.name}: {name} must be contiguous {_POINTERS[kind]} on {device}")
        return ctypes.c_void_p(argument.data_ptr())


def compile_for(source: str, name: str, architecture: str) -> bytes:
    """A cubin, such as for "sm_90". This needs NVRTC but no GPU."""
    nvrtc = _bindings("nvrtc")

    program = _ok(nvrtc.nvrtcCreateProgram(source.encode(), f"{name}.cu".encode(), 0, [], []))
    options = [f"--gpu-architecture={architecture}".encode(), b"--std=c++17"]
    if nvrtc.nvrtcCompileProgram(program, len(options), options)[0] != 0:
        message = b" " * _ok(nvrtc.nvrtcGetProgramLogSize(program))
        nvrtc.nvrtcGetProgramLog(program, message)
        raise RuntimeError(f"NVRTC: {message.decode().rstrip(chr(0))}")
    cubin = b" " * _ok(nvrtc.nvrtcGetCUBINSize(program))
    _ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin


@cache
def _loaded(source: str, name: str, index: int) -> object:
    driver = _bindings("driver")

    torch.cuda.synchronize(index)  # makes torch's context current on this thread
    cubin = compile_for(source, name, "sm_{}{}".format(*torch.cuda.get_device_capability(index)))
    with torch.cuda.device(index):
        return _ok(driver.cuModuleGetFunction(_ok(driver.cuModuleLoadData(cubin)), name.encode()))


def _launch(function: object, device: torch.device, warps: int, values: list[CValue]) -> None:
    driver = _bindings("driver")

    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    with torch.cuda.device(device):
        stream = driver.CUstream(torch.cuda.current_stream().cuda_stream)
        grid = (-(-warps // _WARPS_PER_BLOCK), 1, 1)
        block = (32 * _WARPS_PER_BLOCK, 1, 1)
        _ok(
            driver.cuLaunchKernel(function, *grid, *block, 0, stream, ctypes.addressof(pointers), 0)
        )


def _bindings(name: str) -> ModuleType:
    """On Linux, torch's CUDA builds bring the package. Elsewhere it is an extra."""
    return import_extra(f"cuda.bindings.{name}", "cuda", "compiling a kernel")


def _ok(result: Any) -> Any:
    status, *values = result
    if status != 0:
        raise RuntimeError(f"CUDA: {status!r}")
    return values[0] if values else None
