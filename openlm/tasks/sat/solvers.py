"""SAT's classic local searches, with their authors' settings. They run on any search task."""

from dataclasses import dataclass
from typing import Annotated

from openlm.core.errors import InputError
from openlm.core.settings import Setting, check_settings
from openlm.core.usage import is_null
from openlm.kernels.nogoods.layout import Kind
from openlm.problems.sat.formulas import Formula
from openlm.search.problems import NogoodBatch
from openlm.search.rules import Rule
from openlm.search.solver import RuleSolver

_BASES = {4: 2.85, 5: 3.7, 6: 5.1, 7: 5.4}  # Balint and Schöning's, by the longest clause


@dataclass
class WalkSAT(RuleSolver):
    noise: Annotated[
        float,
        Setting("The chance of a random move, where every move breaks something.", low=0, high=1),
    ] = 0.567

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        return Rule(Kind.WALKSAT, noise=self.noise)


@dataclass
class ProbSAT(RuleSolver):
    """A variable's weight is (epsilon + break) ^ -exponent up to 3-SAT, and base ^ -break above.

    Changing `epsilon` or `exponent` chooses the first for any formula, and a `base` the second.
    """

    epsilon: Annotated[
        float,
        Setting(
            "A move's weight is (epsilon + breaks) ^ -exponent up to 3-SAT, and on any "
            "formula if either is changed.",
            low=0.01,
            high=100,
            used_only_when=(is_null("solver.base"),),
        ),
    ] = 0.9
    exponent: Annotated[
        float, Setting("See epsilon.", low=0, high=10, used_only_when=(is_null("solver.base"),))
    ] = 2.06
    base: Annotated[
        float | None,
        Setting(
            "Otherwise a move's weight is base ^ -breaks. null is the authors' value for "
            "the longest clause.",
            low=1,
            high=100,
        ),
    ] = None

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        instance = problems.sources[number]
        # A formula's clauses count as they were read, before any simplification.
        clauses = instance if isinstance(instance, Formula) else problems.indexed.indexes[number]
        longest = int(clauses.sizes.max(initial=0))
        tuned = (self.epsilon, self.exponent) != (ProbSAT.epsilon, ProbSAT.exponent)
        if self.base is None and (longest <= 3 or tuned):
            return Rule(Kind.POLYNOMIAL, epsilon=self.epsilon, exponent=self.exponent)
        return Rule(Kind.EXPONENTIAL, base=self.base or _BASES[min(longest, 7)])


@dataclass
class Novelty(RuleSolver):
    noise: Annotated[
        float,
        Setting(
            "The chance of the second best move, where the best is the most recent.", low=0, high=1
        ),
    ] = 0.6
    walk: Annotated[float, Setting("The chance of a random move.", low=0, high=1)] = 0.01

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        return Rule(Kind.NOVELTY, noise=self.noise, walk=self.walk)


@dataclass
class PAWS(RuleSolver):
    max_inc: Annotated[
        int, Setting("The raises of the weights between two decays.", low=2, high=2**31)
    ] = 10
    flat: Annotated[float, Setting("The chance of a move that changes nothing.", low=0, high=1)] = (
        0.15
    )

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def rule(self, problems: NogoodBatch, number: int) -> Rule:
        if (values := problems.indexed.indexes[number].values) > 2:
            raise InputError(f"PAWS flips variables of two values, but these have {values}")
        return Rule(Kind.PAWS, max_inc=self.max_inc, flat=self.flat)
