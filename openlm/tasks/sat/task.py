"""SAT on the search engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from openlm.core.errors import InputError, check_int, check_number
from openlm.core.noise import Noise
from openlm.core.overrides import defining_class
from openlm.core.problem import Line
from openlm.files.dimacs import MOST_LINKS
from openlm.kernels.nogoods.indexing import MOST_LITERALS
from openlm.problems.sat.formulas import Formula
from openlm.problems.sat.problem import Satisfiability
from openlm.search import SearchTask
from openlm.search.problems import Answers, NogoodBatch
from openlm.search.tries import Verdicts
from openlm.tasks.sat import generator, structured


@dataclass(frozen=True)
class SAT(Satisfiability, SearchTask):
    """A generated formula has `length` variables, and `density` clauses for each."""

    name = "sat"

    @property
    def uses_density(self) -> bool:
        return self.formulas == "uniform"

    def check_size(self, length: int, density: float, prefix: str) -> None:
        check_int(f"{prefix}length (variables)", length, self.clause_size, generator.MOST_VARIABLES)
        if self.formulas == "coloring":
            check_int(f"{prefix}length (variables)", length, 4, 100_000)
        check_number(
            f"{prefix}density (clauses per variable)", density, 0, max(10, 2**self.clause_size)
        )
        if length * density > (most := min(MOST_LINKS, MOST_LITERALS // self.clause_size)):
            raise InputError(f"{prefix}length x {prefix}density is more than {most:,} clauses")

    def size(self, length: int, density: float) -> int:
        if self.formulas == "coloring":
            return 100 * length
        return 1 + length + (self.clause_size + 1) * round(length * density)

    def generate(self, noise: Noise, length: int, density: float) -> NogoodBatch:
        if defining_class(type(self), "instance") is not SAT:
            return super().generate(noise, length, density)
        formulas = [self._formula(key, length, density) for key in noise.keys.tolist()]
        return NogoodBatch.of(formulas, self.encode, noise.keys.device)

    def instance(self, rng: np.random.Generator, length: int, density: float) -> Formula:
        return self._formula(int(rng.integers(2**63)), length, density)

    def _formula(self, key: int, length: int, density: float) -> Formula:
        if self.formulas == "coloring":
            return structured.coloring_formula(np.random.default_rng(key % 2**64), length)
        return generator.random_formula(key, length, round(length * density), self.clause_size)

    def predictions(
        self, instances: NogoodBatch, answers: Answers, verdicts: Verdicts
    ) -> Iterator[Line]:
        if (
            defining_class(type(self), "encode") is Satisfiability
        ):  # an empty nogood is a refutation
            proofs = answers.proved_unsolvable
            refuted = instances.by_row([one.refuted for one in instances.indexed.indexes]).cpu()
            answers = replace(
                answers, proved_unsolvable=refuted if proofs is None else refuted | proofs
            )
        return super().predictions(instances, answers, verdicts)
