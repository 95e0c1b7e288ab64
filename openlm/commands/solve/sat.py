"""Solving one formula, and reporting it as the SAT competition asks."""

import logging
import sys
from typing import Any

from openlm.commands.solve.session import SEARCHES, Session
from openlm.core import stop
from openlm.core.errors import InputError
from openlm.evaluation.reading import records_of
from openlm.files.sources import Input
from openlm.runs import ckpt
from openlm.search.problems import MAX_FLIPS

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 60
# The policy for random formulas can get stuck on structured ones. This one is more robust.
STRUCTURED = ckpt.BUNDLED / "sat_structured.ckpt"


def answer(session: Session, kind: Any, given: Input) -> int:
    flips = MAX_FLIPS if session.args.max_flips is None else session.args.max_flips
    line: dict[str, Any] = {"status": "gave_up"}
    remark = "no search could begin"
    fields: dict[str, Any] = {"tries": SEARCHES, "max_flips": flips, "simplify": True}
    with session.limited(DEFAULT_SECONDS):
        session.choose(kind, ("max_flips", "time_limit"), **fields)
        records = records_of(session.task, given, for_policy=False)
        record = next(records)
        if next(records, None) is not None:
            raise InputError(
                f"{given.name} is a folder of formulas: name one, or run them all with "
                "openlm evaluate task=sat data.test_path=FOLDER"
            )
        sizes = record.data.sizes
        is_bundled = session.args.ckpt in (None, "bundled")
        if session.solver.uses_policy and is_bundled and (sizes != sizes[:1]).any():
            log.info("Clauses differ in length, so the policy for structured formulas searches")
            session.load(STRUCTURED, kind, **fields)
        solved = session.search(session.task, record)
        with stop.interruptible(False):
            line = next(solved.lines())
            remark = _remark(solved, session.solver)
            if not _makes_flips(session.solver):
                line.pop("best_assignment", None)
            session.draw(solved)
    code = _report(line, remark)
    if not code:
        stop.raise_if_stopped()
    return code


def _makes_flips(solver: Any) -> bool:
    return bool(solver.takes_search_steps)


def _remark(solved: Any, solver: Any) -> str:
    steps = solved.verdicts.steps
    won = solved.verdicts.solved
    if won.any():
        flips = f"after {int(steps[won].min()):,} flips"
        return f"found {flips if _makes_flips(solver) else f'by {solver.label}'}"
    if solved.batch.instances.refuted.any():
        return "unit propagation leads to an empty clause, so no assignment satisfies the formula"
    if not _makes_flips(solver):
        return f"{solver.label} was stopped before it had an answer"
    effort = f"{int(steps.max()):,} flips in each of {SEARCHES} searches"
    return f"no model after {effort}; the formula may still have one"


def _report(line: dict[str, Any], remark: str) -> int:
    if line["status"] == "unsatisfiable":
        print("s UNSATISFIABLE")
        return 20
    print(f"c {remark}", file=sys.stderr)
    if line["status"] == "solved":
        print("s SATISFIABLE")
        sys.stdout.write(_literals("v", line["assignment"]))
        return 10
    if "best_assignment" in line:
        print(
            f"c the best assignment leaves {line['unsatisfied']:,} clauses unsatisfied:",
            file=sys.stderr,
        )
        sys.stderr.write(_literals("c v", line["best_assignment"]))
    print("s UNKNOWN", flush=True)
    return 0


def _literals(prefix: str, model: list[int]) -> str:
    words = list(map(str, [*model, 0]))
    return "".join(f"{prefix} {' '.join(words[at : at + 10])}\n" for at in range(0, len(words), 10))
