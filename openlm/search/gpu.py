"""When searches go to a GPU. Both CUDA kernels give each search a warp."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

from openlm.cuda import paths
from openlm.cuda.launch import CudaKernel
from openlm.kernels.named_features import FeatureSet
from openlm.search import expressions

SEARCHES_PER_THREAD = 16  # a warp is slower than a core; this many warps are estimated to match one


def fewest_searches() -> int:
    """That are worth a GPU. The last few of a batch finish on the CPU."""
    is_emulated = paths.current().mode == "emulate"
    return 1 if is_emulated else max(1, SEARCHES_PER_THREAD * torch.get_num_threads())


def takes(
    searches: int,
    device: torch.device,
    named: FeatureSet | None,
    agrees: Callable[[torch.device], bool],
) -> bool:
    """Whether the searches are enough, and the kernel of these features `agrees` with the CPU's."""
    if not paths.cuda_paths_apply(device):
        return False
    if searches < fewest_searches():
        paths.say_once(
            f"Batches of fewer than {fewest_searches()} searches go to the CPU cores, "
            "which are quicker for so few"
        )
        return False
    what = "The search kernel"
    if named is not None:
        names = ", ".join(one.name for one in named.features)
        # A verdict is kept under this text, and a notebook may define a feature anew.
        what += f" for {names} ({zlib.crc32(named.index.text.encode()):08x})"
    if is_trusted := paths.passes(what, device, agrees):
        paths.note("kernel", "The search")
    return is_trusted


def kernel_for(path: Path, named: FeatureSet | None) -> CudaKernel:
    """Each set of features has a kernel of its own."""
    return _kernel(path, "" if named is None else expressions.cuda_definitions(named.index.text))


_kernel = cache(CudaKernel)
