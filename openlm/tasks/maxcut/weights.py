"""Max-Cut with weights other than 1 and -1, which the policy searches as a binary program."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core import clock
from openlm.core.network import Policy
from openlm.core.noise import Noise
from openlm.files.edges import EdgeList
from openlm.kernels.named_features import FEATURES, NOGOOD_COUNTERS, PROGRAM_COUNTERS, FeatureSet
from openlm.problems.programs.program import MOST_DECIMALS, decimal_places
from openlm.problems.search_settings import SearchSettings
from openlm.search import Answers, BinaryProgram
from openlm.search.problems import NogoodBatch, allowed_steps
from openlm.search.programs.batch import ProgramBatch

if TYPE_CHECKING:
    from openlm.kernels.programs.search import Search

LARGEST_WEIGHT = 10**15
_MOST_TOTAL = 2**52
_WORK_PER_STEP = 400


def is_weighted(graph: EdgeList) -> bool:
    return bool((abs(graph.weights) != 1).any())


def see_weights(features: int | tuple[str, ...]) -> bool:
    """Whether these are features of a binary program's moves."""
    known = [] if isinstance(features, int) else [FEATURES[x] for x in features if x in FEATURES]
    return any(not one.expression.reads.issubset(NOGOOD_COUNTERS) for one in known)


def program_features(features: int | tuple[str, ...]) -> FeatureSet:
    return FeatureSet.named(cast(tuple[str, ...], features), PROGRAM_COUNTERS)


def whole_weights(graph: EdgeList) -> NDArray[np.int64]:
    """The weights times a power of ten. They are rounded only past 15 digits of their total."""
    total = float(abs(graph.weights).sum())
    fitting = math.floor(math.log10(_MOST_TOTAL / total)) if total else 0
    places = int(decimal_places(graph.weights).max(initial=0))
    scale = 10.0 ** min(fitting, 300 if places > MOST_DECIMALS else places)
    magnitudes = np.maximum(np.round(abs(graph.weights) * scale), graph.weights != 0)
    return np.copysign(magnitudes, graph.weights).astype(np.int64)


def as_program(graph: EdgeList) -> BinaryProgram:
    """A soft equality for each edge: its ends add up to 1, or if its weight is negative, agree."""
    from scipy.sparse import csr_array  # it is slow to import

    weights = whole_weights(graph)
    is_to_cut = weights > 0
    signs = np.stack([np.ones(len(weights)), np.where(is_to_cut, 1, -1)], 1)
    entries = signs.ravel(), graph.ends.ravel(), 2 * np.arange(len(weights) + 1)
    matrix = csr_array(entries, (len(weights), graph.vertices))
    return BinaryProgram(np.zeros(graph.vertices), matrix, is_to_cut, is_to_cut, abs(weights))


def search_as_programs(
    task: SearchSettings,
    policies: Sequence[Policy],
    problems: NogoodBatch,
    noise: Noise,
    limits: Sequence[tuple[int | None, int | None]],
) -> list["Search"]:
    """`limits` has the most steps and the most work of each row."""
    with clock.untimed():  # Numba is slow to import
        from openlm.search.programs.engine import search

    programs = ProgramBatch.of(list(map(as_program, problems.sources)), problems.device)
    programs = replace(programs, problem=problems.problem, budget=problems.budget)
    return search(programs, program_features(task.features), policies, noise, limits)


def score_as_programs(
    task: SearchSettings, policies: Sequence[Policy], problems: NogoodBatch, noise: Noise
) -> Tensor:
    """[policies, rows]. The limit is on work, as a policy chooses how long its steps take."""
    rows = torch.arange(len(problems), device=problems.device).repeat(len(policies))
    limits = [(None, _WORK_PER_STEP * x) for x in allowed_steps(task, problems[rows]).tolist()]
    searches = search_as_programs(task, policies, problems[rows], noise.select(rows), limits)
    scores = torch.tensor([one.score() for one in searches], dtype=torch.float64)
    return scores.view(len(policies), -1)


def as_answers(problems: NogoodBatch, searches: Sequence["Search"]) -> Answers:
    assignment = problems.blank_assignments()
    for row, search in zip(assignment, searches, strict=True):
        if (values := search.best_values()) is not None:
            row[: len(values)] = values
    return Answers(torch.from_numpy(assignment), torch.tensor([one.steps for one in searches]))
