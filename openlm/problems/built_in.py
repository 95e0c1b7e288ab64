"""What must be known of the built-in tasks before any is imported."""

from typing import NamedTuple

from openlm.files import formats
from openlm.files.graphs import graph_formats


class BuiltIn(NamedTuple):
    formats: tuple[str, ...]  # the first is the task's own, though others may read it too
    suffixes: tuple[str, ...]
    fields: tuple[str, ...] = ()  # whose flags of `openlm solve` win it a file that others read too
    without_torch: str | None = None  # its base class that needs no torch, if it is `Tabled`
    ckpt: str | None = None  # the name of its bundled one, where that is not the task's
    yields_to: str | None = None  # the task that gets the files which both read


BUILT_IN = {
    "binary_program": BuiltIn(
        (formats.OPB, formats.MPS, formats.LP),
        (".opb", ".wbo", ".mps", ".lp"),
        ("chooser", "max_changes"),
        without_torch="openlm.problems.mixed.binary_problem.ProgramProblem",
        yields_to="mip",
    ),
    "coloring": BuiltIn(graph_formats(formats.COL), (".col",), ("colors",)),
    "cvrp": BuiltIn((formats.VRP,), (".vrp",)),
    "maxcut": BuiltIn(graph_formats(formats.GSET), (), ("repeats", "ignore_loops")),
    "maxsat": BuiltIn(
        (formats.WCNF, formats.CNF),
        (".wcnf",),
        without_torch="openlm.problems.mixed.binary_problem.MaxSatProblem",
        ckpt="binary_program",
    ),
    "mip": BuiltIn(
        (formats.MPS, formats.LP),
        (".mps", ".lp"),
        ("chooser", "max_changes"),
        without_torch="openlm.problems.mixed.problem.MixedProblem",
        ckpt="binary_program",
    ),
    "openxor": BuiltIn((formats.JSON,), (".jsonl", ".json", ".ndjson")),
    "puzzle": BuiltIn((), (".txt", ".csv"), ("puzzle", "goal"), ckpt="tiles15"),
    "sat": BuiltIn(
        (formats.CNF,),
        (".cnf", ".dimacs"),
        without_torch="openlm.problems.sat.problem.Satisfiability",
    ),
    "shortest_path": BuiltIn(graph_formats(formats.GR), (".gr",), ("source",)),
    "tsp": BuiltIn((formats.TSP,), (".tsp",)),
}
WITH_VARIANTS = "puzzle"  # its files have no format, and only its `Variants` can tell them

# The bundled policies that some instances get in place of their task's own.
SPECIALISTS = {
    "sat_structured": "structured formulas",
    "maxcut_weighted": "weighted graphs",
    "binary_program_covering": "covers and packings",
}
