"""The classic local searches, with their authors' settings."""

from dataclasses import dataclass

from openlm.core.errors import check_int, check_number
from openlm.search.problems import Problems
from openlm.search.rules import Kind, Rule
from openlm.search.solver import RuleSolver

_BASES = {4: 2.85, 5: 3.7, 6: 5.1, 7: 5.4}  # Balint and Schöning's, by the longest clause


class _SATRule(RuleSolver):
    task_name = "sat"


@dataclass
class WalkSAT(_SATRule):
    noise: float = 0.567

    def __post_init__(self) -> None:
        check_number("solver.noise", self.noise, 0, 1)

    def rule(self, problems: Problems, number: int) -> Rule:
        return Rule(Kind.WALKSAT, noise=self.noise)


@dataclass
class ProbSAT(_SATRule):
    """A variable's weight is (epsilon + break) ^ -exponent up to 3-SAT, and base ^ -break above.

    A typed `epsilon` or `exponent` chooses the first rule for any formula, and a `base` the second.
    """

    epsilon: float = 0.9
    exponent: float = 2.06
    base: float | None = None

    def __post_init__(self) -> None:
        check_number("solver.epsilon", self.epsilon, 0.01, 100)
        check_number("solver.exponent", self.exponent, 0, 10)
        if self.base is not None:
            check_number("solver.base", self.base, 1, 100)
            self.ignores = ("solver.epsilon", "solver.exponent")  # type: ignore[misc]

    def rule(self, problems: Problems, number: int) -> Rule:
        longest = int(problems.sources[number].sizes.max(initial=0))
        tuned = (self.epsilon, self.exponent) != (ProbSAT.epsilon, ProbSAT.exponent)
        if self.base is None and (longest <= 3 or tuned):
            return Rule(Kind.POLYNOMIAL, epsilon=self.epsilon, exponent=self.exponent)
        return Rule(Kind.EXPONENTIAL, base=self.base or _BASES[min(longest, 7)])


@dataclass
class Novelty(_SATRule):
    noise: float = 0.6
    walk: float = 0.01

    def __post_init__(self) -> None:
        check_number("solver.noise", self.noise, 0, 1)
        check_number("solver.walk", self.walk, 0, 1)

    def rule(self, problems: Problems, number: int) -> Rule:
        return Rule(Kind.NOVELTY, noise=self.noise, walk=self.walk)


@dataclass
class PAWS(_SATRule):
    max_inc: int = 10  # raises of the clauses' weights between two decays
    flat: float = 0.15  # the chance of a flip that changes nothing

    ignores = ("cuda_paths",)

    def __post_init__(self) -> None:
        check_int("solver.max_inc", self.max_inc, 2, 2**31)
        check_number("solver.flat", self.flat, 0, 1)

    def rule(self, problems: Problems, number: int) -> Rule:
        return Rule(Kind.PAWS, max_inc=self.max_inc, flat=self.flat)
