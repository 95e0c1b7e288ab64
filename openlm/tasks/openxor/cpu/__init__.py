"""Compiled loops for OpenXOR with 1-bit words on a CPU, and the choice of when to use them.

Each loop gives exactly what its tensor twin gives, so the choice never changes a result. Numba
takes about half a second to import, which a small job would not win back. The modules here are
therefore imported only when one of the two functions below has returned True.
"""

import importlib

from torch import Tensor

from openlm.core import clock
from openlm.cuda.paths import on_host

WORTH_LOADING = 2**19  # positions, summed over the process's rollouts and training steps

_positions_so_far = 0


def in_use(tensor: Tensor) -> bool:
    """Whether the loops are loaded already, and can work where `tensor` is."""
    return on_host(tensor) and _positions_so_far >= WORTH_LOADING


def load_if_worthwhile(bits: Tensor) -> bool:
    """As `in_use`, but it loads the loops once enough positions have been asked for."""
    global _positions_so_far
    if on_host(bits) and not in_use(bits):
        _positions_so_far += bits.numel()
        if in_use(bits):
            with clock.untimed():
                for name in ("generator", "rollout", "teacher", "verifier"):
                    importlib.import_module(f"{__name__}.{name}")
    return in_use(bits)
