"""What is printed of a program's answer."""

from openlm.core.anytime import Printout
from openlm.core.problem import Line

# The status line and the exit code, as the rules of the MaxSAT Evaluation 2024 give them.
_VERDICTS = {
    "optimal": ("OPTIMUM FOUND", 30),
    "unsatisfiable": ("UNSATISFIABLE", 20),
    "feasible": ("SATISFIABLE", 10),
    "gave_up": ("UNKNOWN", 0),
}


def details_of(line: Line) -> str:
    if line.get("gap"):
        return f"the bound is {line['bound']:.10g}, a gap of {line['gap']:.2%}"
    return str(line.get("reason", ""))


def printout_of(status: object, values: str = "", line: Line | None = None) -> Printout:
    verdict, code = _VERDICTS[str(status)]
    return Printout(f"s {verdict}\n{values}", code, details_of(line or {}))
