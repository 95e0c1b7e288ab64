"""Running a kernel's own source on CPU tensors, through emulator.cpp. It needs g++.

OPENLM_LANES=reversed turns the order of lanes and warps round, and OPENLM_SANITIZE=1 has undefined
behaviour reported on stderr.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from torch import Tensor

CValue = ctypes.c_void_p | ctypes.c_int64 | ctypes.c_float  # a kernel's argument

_GUARD = b"\x7f" * 512  # on both sides of every tensor: absurd to read, and noticed when written


def run(
    source: str, name: str, warps: int, arguments: Sequence[object], values: list[CValue]
) -> None:
    library = _compiled(source, name, bool(os.environ.get("OPENLM_SANITIZE")))
    copies = {}
    values = list(values)
    for number, tensor in enumerate(arguments):
        if isinstance(tensor, Tensor):
            place = tensor.data_ptr(), tensor.nbytes
            if place not in copies:
                guarded = _GUARD + ctypes.string_at(*place) + _GUARD
                copies[place] = ctypes.create_string_buffer(guarded, len(guarded))
            values[number] = ctypes.c_void_p(ctypes.addressof(copies[place]) + len(_GUARD))
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    if library.emulate(
        ctypes.c_long(warps), os.environ.get("OPENLM_LANES") == "reversed", pointers
    ):
        raise RuntimeError(f"{name}: the lanes of a warp do not reach the same primitives")
    for (address, size), copy in copies.items():
        if not copy[: len(_GUARD)] == copy[len(_GUARD) + size :] == _GUARD:
            raise RuntimeError(f"{name} wrote outside a tensor")
        ctypes.memmove(address, ctypes.addressof(copy) + len(_GUARD), size)


@cache
def _compiled(source: str, name: str, sanitize: bool) -> ctypes.CDLL:
    if shutil.which("g++") is None:
        raise RuntimeError("emulating a kernel needs g++")
    # A fortified longjmp refuses to change stacks.
    flags = ["-O1", "-std=c++17", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", f"-DKERNEL={name}"]
    if sanitize:
        flags.append("-fsanitize=undefined")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        emulator = Path(__file__).with_name("emulator.cpp")
        Path(folder, "kernel.cu").write_text(source)
        command = ["g++", *flags, f"-I{folder}", str(emulator), "-o", str(library)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RuntimeError(f"g++: {done.stderr}")
        return ctypes.CDLL(str(library))
