"""Attempts at a formula or a program with a policy's cached table, which need no torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from openlm.core import keys
from openlm.core.anytime import Answer, Prepared
from openlm.core.budget import Budget
from openlm.core.problem import Problem, Record, with_fields
from openlm.kernels.weights import KernelWeights
from openlm.problems.tabled import Tabled
from openlm.runs import finding, tables


@dataclass(frozen=True)
class TableRunner:
    """A faster path than `Setup`, with the same answers."""

    task: Problem
    seed: int
    weights: KernelWeights | None = (
        None  # None: each instance gets the bundled policy that suits it
    )

    solver = None
    makes_steps = True

    def with_policy(self, path: Path) -> "TableRunner | None":
        """None if the ckpt's policy has code of the user's, or cannot be a table."""
        table = tables.load(path, self.task.name, _tabulate)
        if table is None:
            return None
        return replace(self, task=with_fields(self.task, **table.fields), weights=table.weights)

    def for_instance(self, record: Record) -> "TableRunner":
        if self.weights is not None:
            return self
        return cast(TableRunner, self.with_policy(finding.bundled_for(self.task, record)))

    def prepare(self, task: Problem, record: Record, budget: Budget) -> Prepared:
        return Prepared(record, budget, cast(Tabled, task).encoded(record))

    def attempt(self, task: Problem, prepared: Prepared, number: int = 0) -> Answer:
        key = keys.key_of(self.seed, "solve", number)
        return cast(Tabled, task).search(prepared, cast(KernelWeights, self.weights), key)


def _tabulate(path: Path, task_name: str) -> tables.Table | None:
    from openlm.experiment.tabulating import tabulate  # it needs torch, once for each ckpt

    return tabulate(path, task_name)
