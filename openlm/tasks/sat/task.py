"""SAT on the search engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock
from openlm.core.abilities import Record
from openlm.core.errors import InputError, check_int, check_number
from openlm.core.noise import Noise
from openlm.core.overrides import defining_class
from openlm.core.problem import Line
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, equals
from openlm.files import formats
from openlm.files.dimacs import MOST_LINKS
from openlm.files.sources import Source
from openlm.kernels.nogoods.feature_names import NUM_BASE_FEATURES
from openlm.kernels.nogoods.indexing import MOST_LITERALS
from openlm.problems.sat import dimacs
from openlm.problems.sat.formulas import Formula, as_literals
from openlm.search import Nogoods, SearchTask
from openlm.search.problems import Answers, NogoodBatch, Values
from openlm.search.tries import Verdicts
from openlm.tasks.sat import generator, structured
from openlm.tasks.sat.competition import Competition


@dataclass(frozen=True)
class SAT(SearchTask):
    """A generated formula has `length` variables, and `density` clauses for each."""

    features: int = NUM_BASE_FEATURES
    stay: bool = False
    clause_size: Annotated[
        int,
        Setting(
            "The literals of a generated clause.",
            low=2,
            high=generator.LONGEST_CLAUSE,
            used_only_when=(GENERATING, equals("task.formulas", "uniform")),
        ),
    ] = 3
    simplify: Annotated[
        bool, Setting("Whether unit propagation and pure literals come before the search.")
    ] = False
    formulas: Annotated[
        str,
        Setting(
            "Random clauses, or the encodings of graphs to colour.",
            choices=("uniform", "coloring"),
            used_only_when=(GENERATING,),
        ),
    ] = "uniform"

    name = "sat"
    anytime_strategy = Competition()
    file_suffixes = (".cnf", ".dimacs")
    formats = (formats.CNF,)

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

    def encode(self, instance: Formula) -> Nogoods:
        if not self.simplify:
            return instance.nogoods()
        with clock.untimed():  # Numba is slow to import
            from openlm.problems.sat.simplify import simplified

        return simplified(instance.nogoods())

    def violations(self, instance: Formula, assignments: Values) -> NDArray[np.integer]:
        return instance.unsatisfied(assignments)

    def line(self, instance: Formula, values: Values, violated: int) -> Line:
        if not violated:
            return {"assignment": as_literals(values)}
        return {"assignment": None, "best_assignment": as_literals(values), "unsatisfied": violated}

    def predictions(
        self, instances: NogoodBatch, answers: Answers, verdicts: Verdicts
    ) -> Iterator[Line]:
        if defining_class(type(self), "encode") is SAT:  # an empty nogood is then a refutation
            proofs, refuted = answers.proved_unsolvable, instances.refuted.cpu()
            answers = replace(
                answers, proved_unsolvable=refuted if proofs is None else refuted | proofs
            )
        return super().predictions(instances, answers, verdicts)

    def parse(self, source: Source) -> Iterator[Record]:
        formula = dimacs.read_dimacs(source)
        yield Record(source.id, formula.size, formula)
