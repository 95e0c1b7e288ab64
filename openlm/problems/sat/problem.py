"""Satisfiability: the settings, the reader, the verifier, and the SAT competition's output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np
from numpy.typing import NDArray

from openlm.core import clock, keys
from openlm.core.abilities import FileFormat
from openlm.core.anytime import Answer, Competition, Prepared, Printout
from openlm.core.keys import Keys
from openlm.core.problem import Line, Record
from openlm.core.settings import Setting
from openlm.core.usage import GENERATING, equals
from openlm.files.sources import Source
from openlm.kernels.nogoods import searches
from openlm.kernels.nogoods.indexed import IndexedProblems, Values
from openlm.kernels.nogoods.indexing import Nogoods, index
from openlm.kernels.nogoods.layout import STEPS
from openlm.kernels.nogoods.real_columns import NUM_BASE_FEATURES
from openlm.kernels.weights import KernelWeights
from openlm.problems.built_in import BUILT_IN
from openlm.problems.nogoods import NogoodProblem, Tries, count_violations
from openlm.problems.sat import dimacs
from openlm.problems.sat.formulas import Formula, as_literals
from openlm.problems.search_settings import search_options
from openlm.problems.tabled import Tabled

LONGEST_CLAUSE = 10
_UNKNOWN, _SATISFIABLE, _UNSATISFIABLE = 0, 10, 20  # the competition's exit codes


@dataclass(frozen=True)
class Satisfiability(NogoodProblem, Tabled, Competition, FileFormat):
    """`task=sat`, without its generator and its tensors."""

    features: int | tuple[str, ...] = NUM_BASE_FEATURES
    stay: bool = False
    clause_size: Annotated[
        int,
        Setting(
            "The literals of a generated clause.",
            low=2,
            high=LONGEST_CLAUSE,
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
    default_seconds = 60
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes

    def parse(self, source: Source) -> Iterator[Record]:
        formula = dimacs.read_dimacs(source)
        yield Record(source.id, formula.size, formula)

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

    def usual_fields(self, has_budget: bool) -> dict[str, object]:
        return super().usual_fields(has_budget) | {"simplify": True}

    def bundled_ckpt_for(self, record: Record) -> str:
        """The policy for random formulas can get stuck on structured ones."""
        sizes = record.data.sizes
        return self.bundled_ckpt_name if (sizes == sizes[:1]).all() else "sat_structured"

    def encoded(self, record: Record) -> IndexedProblems:
        return IndexedProblems([index(self.encode(record.data))])

    def search(self, prepared: Prepared, weights: KernelWeights, key: Keys) -> Answer:
        record, indexed = prepared.record, cast(IndexedProblems, prepared.encoded)
        options = search_options(self, [record.data], indexed)
        plan = searches.Plan.of(indexed, options, weights)
        problem = np.zeros(self.tries, np.int64)
        states = searches.begin(
            plan, searches.row_settings(options, problem, keys.repeat(key, self.tries))
        )
        searches.run(plan, states, plan.blank_tape(0), prepared.budget)

        (one,), steps = indexed.indexes, states.counters[:, STEPS]
        assignments = indexed.assignments(problem, searches.best_values(states))
        violated = count_violations(self, record.data, one, assignments)
        tries = Tries(record.data, assignments, steps, violated, violated == 0, is_race=True)
        line = {"id": record.id, **tries.line(self, one.refuted)}
        return Answer(line, not violated.all(), record, int(violated.min()), steps.tolist())

    def printout(self, answer: Answer) -> Printout:
        line, steps = answer.line, answer.steps
        if answer.record is None:
            return Printout("s UNKNOWN\n", _UNKNOWN, "c no search could begin")
        if line["status"] == "unsatisfiable":
            return Printout("s UNSATISFIABLE\n", _UNSATISFIABLE)
        if line["status"] == "solved":
            flips = min(x for x in cast(list[int | None], line["flips"]) if x is not None)
            remark = f"c found after {flips:,} flips" if steps else f"c found by {answer.solver}"
            return Printout(
                f"s SATISFIABLE\n{_literals('v', line['assignment'])}\n", _SATISFIABLE, remark
            )
        remarks = f"c {answer.solver} was stopped before it had an answer"
        if steps:
            remarks = (
                f"c no model after {max(steps):,} flips in each of {len(steps)} searches; the "
                "formula may still have one\n"
                f"c the best assignment leaves {line['unsatisfied']:,} clauses unsatisfied:\n"
                f"{_literals('c v', line['best_assignment'])}"
            )
        return Printout("s UNKNOWN\n", _UNKNOWN, remarks)


def _literals(prefix: str, model: object) -> str:
    """Lines of ten literals each, of which the last ends with a 0."""
    words = list(map(str, [*cast(list[int], model), 0]))
    return "\n".join(f"{prefix} {' '.join(words[at : at + 10])}" for at in range(0, len(words), 10))
