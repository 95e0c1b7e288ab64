"""Many searches on binary programs at once, in the CUDA kernel."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import clock
from openlm.kernels.driver import Rows, status_of
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.controls import NUM_CONTROLS, controls_from
from openlm.kernels.programs.search import Search
from openlm.kernels.programs.state import State
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.program import BinaryProgram
from openlm.search import gpu

SOURCE = Path(__file__).with_name("program_search.cu")


class Wave:
    """Searches whose states are on a device, from after their start until `finish`."""

    def __init__(self, features: FeatureSet, searches: list[Search], device: torch.device) -> None:
        self._kernel = gpu.kernel_for(SOURCE, features)
        self._searches = searches
        for one in searches:
            one.advance(0)
        arrays = [_arrays_of(one) for one in searches]
        names = [name for name in self._kernel.parameters if name in arrays[0]]
        self._joined: dict[str, Tensor] = {}
        self._offsets: dict[str, list[int]] = {}
        for name in names:
            joined, self._offsets[name] = _join([own[name] for own in arrays])
            self._joined[name] = joined.to(device)
        about = torch.tensor([_sizes_and_limits(one) for one in searches])
        self._about = torch.cat([about, torch.tensor(list(self._offsets.values())).T], 1).to(device)

    def advance(self, rows: Rows, until: int) -> tuple[Rows, bool]:
        started = clock.now()
        running = [row for row in rows.tolist() if not self._searches[row].is_done]
        about = self._about[torch.tensor(running, dtype=torch.int64, device=self._about.device)]
        self._kernel(warps=len(running), until=until, about=about, **self._joined)
        self._fetch("counters")
        for row in running:
            self._searches[row].note_progress(clock.now() - started)
        return status_of(self._searches, rows)

    def finish(self) -> None:
        for name in State._fields:
            self._fetch(name)

    def _fetch(self, name: str) -> None:
        joined = self._joined[name].cpu().numpy()
        for one, offset in zip(self._searches, self._offsets[name], strict=True):
            own = getattr(one.state, name)
            own[...] = joined[offset : offset + own.size].reshape(own.shape)


def _arrays_of(search: Search) -> dict[str, NDArray]:
    policy = {"table": search.table, "controls": np.hstack(search.controls)}
    return search.encoding.rows._asdict() | policy | search.state._asdict()


def _sizes_and_limits(search: Search) -> list[int]:
    sizes = len(search.state.values), len(search.state.by_row), search.encoding.hard_rows
    return [*sizes, *search.keys, search.most_steps, search.most_work]


def _join(arrays: list[NDArray]) -> tuple[Tensor, list[int]]:
    """One tensor, and where each array begins in it. Searches that share an array still do."""
    distinct = {(array.ctypes.data, array.size): array.ravel() for array in arrays}
    starts = np.cumsum([0, *map(len, distinct.values())]).tolist()
    offsets = dict(zip(distinct, starts, strict=False))
    joined = np.concatenate(list(distinct.values()))
    signed = joined.view(np.int32) if joined.dtype == np.uint32 else joined
    return torch.from_numpy(signed), [offsets[array.ctypes.data, array.size] for array in arrays]


def kernels_agree(features: FeatureSet, device: torch.device) -> bool:
    """Whether the CUDA kernel for these features makes the moves of the CPU's."""
    rng = np.random.default_rng(0)
    largest = rng.choice([1, 9], (30, 1))
    matrix = rng.integers(-largest, largest + 1, (30, 50)) * (rng.random((30, 50)) < 0.2)
    lower = matrix @ rng.integers(2, size=50) - 1
    weights = rng.choice([3, np.inf], 30)
    encoding = encode(BinaryProgram(rng.integers(-9, 9, 50), matrix, lower, weights=weights))
    policy = 0.5 + rng.random(features.combinations + 1), controls_from([0] * NUM_CONTROLS)
    ours, theirs = (Search(encoding, features, *policy, (1, 2), (200, None)) for _ in range(2))
    wave = Wave(features, [ours], device)
    wave.advance(np.arange(1), 2**50)
    wave.finish()
    theirs.advance(2**50)
    compared = "counters", "values", "history", "gains", "by_row"
    return all(np.array_equal(getattr(ours.state, x), getattr(theirs.state, x)) for x in compared)
