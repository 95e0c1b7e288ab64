"""Building and calling the hand-made searches in plain C that lie in this folder."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from openlm.kernels.nogoods.indexing import Index
from openlm.tasks.coloring.instance import Instance


@cache
def _compiled(name: str) -> Callable[..., int]:
    """The function of this name, from the file of this name."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"{name}.so")
        source = Path(__file__).with_name(f"{name}.c")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
        function = getattr(ctypes.CDLL(str(library)), name)
    function.restype = ctypes.c_int64
    return function


def probsat(
    formulas: list[Index], tries: int, limit: int, first_seed: int = 0
) -> Callable[[], int]:
    """What runs probsat.c on 3-SAT formulas, and returns the flips of all its tries."""
    search = _compiled("probsat")
    starts = [np.append(0, np.cumsum(one.occurrence_counts, dtype=np.int64)) for one in formulas]

    def run() -> int:
        total = 0
        for seed, (one, own) in enumerate(zip(formulas, starts, strict=True), first_seed):
            pointers = (x.ctypes for x in (one.literals, own, one.occurrences))
            sizes = len(one.original_ids), len(one.sizes)
            total += search(*sizes, *pointers, tries, ctypes.c_int64(limit), ctypes.c_uint64(seed))
        return total

    return run


def fms(instance: Instance, eta: float, limit: int, seed: int) -> Callable[[], int]:
    """What runs one try of fms.c, and returns its steps."""
    graph = instance.graph
    ends = graph.ends.ravel()
    by_vertex = np.argsort(ends, kind="stable")
    starts = np.append(0, np.bincount(ends, minlength=graph.vertices).cumsum())
    lists = ends, starts, ends[by_vertex ^ 1], by_vertex // 2
    pointers = [np.ascontiguousarray(x, np.int32).ctypes for x in lists]
    sizes = graph.vertices, len(graph.ends), instance.colors
    settings = ctypes.c_double(eta), ctypes.c_int64(limit), ctypes.c_uint64(seed)
    return partial(_compiled("fms"), *sizes, *pointers, *settings)
