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
    records = records_of(session.task, given, for_policy=False)
    for record, found in session.each_graph(records, DEFAULT_SECONDS, _searches):
        line = {"id": record.id, "status": "gave_up"} if found is None else next(found.lines())
        session.print_line(line)
        result = "no search began" if found is None else f"cut {line['cut']}"
        print(f"{record.id}: {result}", file=sys.stderr)
        answered &= found is not None
    stop.raise_if_stopped()
    return 0 if answered else 1


def _searches(session: Session, record: Record) -> Any:
    """A search cools over its length, so that length is fitted to the time that is left."""
    args = session.args
    best = None
    most = MAX_FLIPS if args.max_flips is None else args.max_flips
    is_timed = args.max_flips is None or args.time_limit is not None
    flips = min(10 * record.data.vertices + 10, most) if is_timed else most
    for turn in count():
        found = session.search(replace(session.task, max_flips=flips), record, turn)
        if best is None or int(found.verdicts.cut.max()) > best:
            best = int(found.verdicts.cut.max())
            yield found
        if flips == most or session.over or found.verdicts.solved.any():
            return
        affordable = int(flips * 0.9 * (session.deadline - clock.now()) / max(found.seconds, 1e-6))
        flips = min(most, max(record.data.vertices + 1, min(4 * flips, affordable)))
