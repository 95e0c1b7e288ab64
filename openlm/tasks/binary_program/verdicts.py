"""Judging the tries at binary programs, by the programs as they were given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core import verdicts
from openlm.core.budget import Cost
from openlm.kernels.programs.rows import ProgramAnswer
from openlm.problems.programs.tries import verified_cost
from openlm.search.programs.batch import ProgramBatch

TIMES = (0.01, 0.1, 1.0, 10.0)  # the seconds after which a try's cost is reported


@dataclass(frozen=True)
class Verdicts(verdicts.Verdicts):
    """`solved` means feasible. In the tensors lower is better, and NaN stands for no solution."""

    exact_costs: list[Cost | None]  # as the programs state them
    cost: Tensor  # float64 [rows], negated for a program that maximises
    cost_by_time: Tensor  # float64 [rows, TIMES]
    steps: Tensor


def judge(programs: ProgramBatch, answers: Sequence[ProgramAnswer]) -> Verdicts:
    exact_costs = []
    costs = []
    for program, answer in zip(programs.sources_by_row(), answers, strict=True):
        cost = verified_cost(program, answer)
        exact_costs.append(cost)
        known = [] if cost is None else answer.improvements
        by_time = ([None, *(x for seconds, x in known if seconds <= time)][-1] for time in TIMES)
        costs.append([math.nan if x is None else program.sign * float(x) for x in (cost, *by_time)])
    table = torch.tensor(costs, dtype=torch.float64, device=programs.device)
    steps = torch.tensor([answer.steps for answer in answers], device=programs.device)
    return Verdicts(~table[:, 0].isnan(), exact_costs, table[:, 0], table[:, 1:], steps)
