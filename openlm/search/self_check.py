"""Trying the CUDA search kernel against the CPU's, before it is trusted with real work."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from openlm.core.network import Policy, build_network
from openlm.core.noise import Noise
from openlm.cuda import paths
from openlm.kernels.named_features import FeatureSet
from openlm.kernels.nogoods.feature_names import NUM_FEATURES
from openlm.kernels.nogoods.indexing import Nogoods, index
from openlm.networks.mlp import MLP
from openlm.search.problems import EngineAnswers, IndexedProblems, NogoodBatch, SearchOptions
from openlm.search.rules import Kind, Rule

Policies = Sequence[Policy] | Rule
# The last argument says whether the CUDA kernel is to search, or the CPU's.
Search = Callable[[NogoodBatch, SearchOptions, Policies, Noise, bool], EngineAnswers]


def passes(search: Search, device: torch.device, named: FeatureSet | None) -> bool:
    """Each set of `named` features has a kernel of its own, and so a check of its own."""
    what = "The search kernel"
    if named is not None:
        names = ", ".join(one.name for one in named.features)
        # A verdict is kept under this text, and a notebook may define a feature anew.
        what += f" for {names} ({zlib.crc32(named.index.text.encode()):08x})"
    return paths.passes(what, device, partial(_kernels_agree, search, named))


def _kernels_agree(search: Search, named: FeatureSet | None, device: torch.device) -> bool:
    """Counts must be exact, and so must a table's moves.

    A GPU rounds an MLP differently, so with one of those only most searches need be the CPU's.
    """
    draws = Noise.of(0, "check", torch.arange(2)).uniform(2600).numpy()
    mixed = Nogoods(
        12,
        3,
        (draws[0, :240] * 12).astype(int).reshape(-1, 2),
        (draws[1, :240] * 3).astype(int).reshape(-1, 2),
    )
    long = Nogoods(60, 2, (draws[0] * 60).astype(int).reshape(-1, 4), draws[1].reshape(-1, 4) < 0.5)
    rows = torch.arange(8)
    on_cpu = NogoodBatch(rows // 4, (), IndexedProblems([index(mixed), index(long)]))
    on_device = replace(on_cpu, problem=on_cpu.problem.to(device))
    plan = SearchOptions(torch.full((8,), 70), 70 * (rows % 2), named or NUM_FEATURES, True, 2)
    noise = Noise.of(0, "check", rows)
    for policies in _policies_to_try(named):
        ours = search(on_device, plan, policies, noise, True)
        theirs = search(on_cpu, plan, policies, noise, False)
        for row, problem in enumerate([mixed] * 4 + [long] * 4):
            holds = ours.assignment[row].numpy()[np.asarray(problem.variable)] == problem.value
            if holds.all(1).sum() != ours.best[row]:
                return False
        is_same = (ours.assignment == theirs.assignment).all(1) & (ours.last == theirs.last)
        if is_same.sum() < (6 if named is None else len(rows)):
            return False
    return True


def _policies_to_try(named: FeatureSet | None) -> list[Policies]:
    if named is not None:  # with whole numbers, both devices compute the same logits
        return [[lambda levels: levels.cumsum(-1).sum(-1, keepdim=True) % 5]]
    settings = {"hidden_dim": 12, "depth": 1, "embedding_dim": None}
    return [
        [build_network(MLP, (NUM_FEATURES, 1), settings)],
        Rule(Kind.POLYNOMIAL, epsilon=0.9, exponent=2.06),
        Rule(Kind.METROPOLIS, eta=0.4),
    ]
