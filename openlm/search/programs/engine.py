"""Running a batch of searches on binary programs in the kernel, a slice at a time."""

from collections.abc import Callable, Sequence

import torch

from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.core.threads import in_parallel
from openlm.cuda import paths
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.programs.search import Limits, Search
from openlm.search import policy_table
from openlm.search.engine import has_work_for_gpu
from openlm.search.programs import gpu
from openlm.search.programs.batch import ProgramBatch
from openlm.search.programs.plain import controls_of

_FIRST_SLICE, _LONGEST_SLICE = 10**6, 5 * 10**7  # of work
_WARP_SLOWNESS = 16  # beside a core; an estimate


@torch.no_grad()
def search(
    programs: ProgramBatch,
    features: FeatureSet,
    policies: Sequence[Policy],
    noise: Noise,
    limits: Sequence[Limits],
) -> list[Search]:
    """Each row's search, at its end. Several `policies` divide the rows equally among them."""
    tables = policy_table.fill(features, policies, programs.device, torch.float64).numpy()
    controls = [controls_of(features, policy, programs.device) for policy in policies]
    keys = zip(noise.keys.tolist(), noise.fork("task").keys.tolist(), strict=True)
    searches = []
    for row, (encoding, own_keys) in enumerate(zip(programs.encodings_by_row(), keys, strict=True)):
        member = row * len(policies) // len(programs)
        policy = tables[member], controls[member]
        searches.append(Search(encoding, features, *policy, own_keys, limits[row]))
    if _suits_gpu(programs, features):
        wave = gpu.Wave(features, searches, programs.device)
        _run(programs, searches, wave.advance, _LONGEST_SLICE // _WARP_SLOWNESS)
        wave.finish()
    else:
        _run(programs, searches, _advance_on_cpu, _LONGEST_SLICE)
    return searches


def _suits_gpu(programs: ProgramBatch, features: FeatureSet) -> bool:
    if not paths.cuda_paths_apply(programs.device):
        return False
    if not has_work_for_gpu(len(programs)) or not gpu.passes(features, programs.device):
        return False
    paths.note("kernel", "The search")
    return True


def _advance_on_cpu(searches: list[Search], until: int) -> None:
    def advance(first: int, last: int) -> None:
        for one in searches[first:last]:
            one.advance(until)

    in_parallel(advance, len(searches), 8)


def _run(
    programs: ProgramBatch,
    searches: list[Search],
    advance: Callable[[list[Search], int], None],
    longest_slice: int,
) -> None:
    """The moves do not depend on where the slices end. Under a budget, one proof ends all."""
    budget = programs.budget
    running = searches
    until = 0
    while running:
        is_spent = budget is not None and budget.is_spent
        if is_spent and until:
            return
        length = 0 if is_spent else min(longest_slice, max(_FIRST_SLICE, until // 2))
        until += length
        known = [len(one.improvements) for one in running]
        advance(running, until)
        for one, count in zip(running, known, strict=True):
            for _, cost in one.improvements[count:]:
                programs.on_solution(cost)
        if is_spent or (budget is not None and any(one.is_done for one in running)):
            return
        running = [one for one in running if one.goes_on]
