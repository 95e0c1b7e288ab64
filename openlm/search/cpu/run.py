"""Running a CPU kernel over a wave's rows, on as many threads as torch uses."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.threads import in_parallel
from openlm.core.trees import map_tensors
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods import loop, paws, table_loop
from openlm.kernels.nogoods.layout import KernelPolicy, SearchStates, Tape
from openlm.kernels.nogoods.scratch import Scratch
from openlm.search.problems import Arrays, IndexedProblems
from openlm.search.rules import Kind

_SHARES_PER_THREAD = 8  # rows differ in length, so threads take them a few at a time


def advance(
    indexed: IndexedProblems,
    searches: SearchStates[Tensor],
    policy: KernelPolicy[Tensor],
    tape: Tape[Tensor],
    rows: NDArray[np.int64],
    until: int,
    named: FeatureSet | None = None,
) -> None:
    """`named` are the policy's features, if it is a table."""
    table, *lists = map(Tensor.numpy, indexed.on(torch.device("cpu")))
    arrays = Arrays(table, *(one.view(np.uint32) for one in lists))
    given = arrays, *map_tensors(Tensor.numpy, (searches, policy, tape))
    kernel = paws.advance if policy.kind == Kind.PAWS else loop.advance
    if named is not None:
        kernel = table_loop.kernel_for(named)

    def scratch() -> Scratch:
        choices = policy.picks * indexed.most_moves + 1
        return Scratch.of(choices, policy.hidden.shape[-1], indexed.most_occurrences)

    kernel.prepare(*given, scratch(), rows, until)
    in_parallel(
        lambda a, b: kernel(*given, scratch(), rows[a:b], until), len(rows), _SHARES_PER_THREAD
    )
