"""Cutting graphs: longer and longer searches until the time is up."""

import sys
from dataclasses import replace
from itertools import count
from typing import Any

from openlm.commands.solve.session import SEARCHES, Session
from openlm.core import clock, stop
from openlm.core.abilities import Record
from openlm.evaluation.reading import records_of
from openlm.files.sources import Input
from openlm.search.problems import MAX_FLIPS

DEFAULT_SECONDS = 10


def answer(session: Session, kind: Any, given: Input) -> int:
    session.choose(kind, ("max_flips", "time_limit"), tries=SEARCHES)
    answered = True
    for record, found in session.each_graph(
        records_of(session.task, given, for_policy=False), DEFAULT_SECONDS, _searches
    ):
        line = {"id": record.id, "status": "gave_up"} if found is None else next(found.lines())
        session.print_line(line)
        result = "no search began" if found is None else f"cut {line['cut']}"
        print(f"{record.id}: {result}", file=sys.stderr)
        answered &= found is not None
    stop.heed()
    return 0 if answered else 1


def _searches(session: Session, record: Record) -> Any:
    """A search cools over its length, so that length is fitted to the time that is left."""
    fixed, best = session.args.max_flips, None
    flips = 10 * record.data.vertices + 10 if fixed is None else fixed
    for turn in count():
        found = session.search(replace(session.task, max_flips=flips), record, turn)
        if best is None or int(found.verdicts.cut.max()) > best:
            best = int(found.verdicts.cut.max())
            yield found
        if fixed is not None or session.over or found.verdicts.solved.any():
            return
        affordable = int(flips * 0.9 * (session.deadline - clock.now()) / max(found.seconds, 1e-6))
        flips = max(record.data.vertices + 1, min(4 * flips, affordable, MAX_FLIPS))
