"""Colouring graphs: with `--colors`, or with the fewest that are found in time."""

import math
import sys
from dataclasses import replace
from typing import Any

from openlm.commands.solve.session import SEARCHES, Session
from openlm.core import stop
from openlm.core.abilities import Record
from openlm.evaluation.driver import Result
from openlm.evaluation.reading import records_of
from openlm.files.sources import Input
from openlm.search.problems import MAX_FLIPS
from openlm.tasks.coloring.bounds import clique_size

DEFAULT_SECONDS = 10
_QUICK = 30  # steps for each vertex, while no colouring is known yet


def answer(session: Session, kind: Any, given: Input) -> int:
    flips = MAX_FLIPS if session.args.max_flips is None else session.args.max_flips
    session.choose(kind, ("max_flips", "time_limit", "colors"), tries=SEARCHES, max_flips=flips)
    coloured = True
    records = records_of(session.task, given, for_policy=False, damaged=session.damaged)
    for record, found in session.each_graph(records, DEFAULT_SECONDS, _searches):
        line: Any = {"id": record.id, "status": "gave_up"} if found is None else next(found.lines())
        session.print_line(line)
        if line["status"] == "solved":
            print(f"{record.id}: coloured with {len(set(line['colors']))} colours", file=sys.stderr)
        else:
            left = (
                "no search began"
                if found is None
                else f"{line['conflicts']} conflicts are left with {found.task.colors} colours"
            )
            print(f"{record.id}: not coloured; {left}", file=sys.stderr)
        coloured &= line["status"] == "solved"
    stop.raise_if_stopped()
    return 0 if coloured else 1


def _searches(session: Session, record: Record) -> Any:
    """Each result is better than the one before it."""
    task = session.task
    graph = record.data
    if session.args.colors is not None:
        yield session.search(task, record)
        return
    colors = least = clique_size(graph)
    quick = min(task.max_flips, 1000 + _QUICK * graph.vertices)
    while True:
        found = session.search(replace(task, colors=colors, max_flips=quick), record)
        yield found
        if found.verdicts.solved.any():
            break
        if session.over or colors >= graph.vertices:
            return
        colors = min(graph.vertices, math.ceil(1.2 * colors))
    while _used(found) > least and not session.over:
        fewer = session.search(replace(task, colors=_used(found) - 1), record)
        if not fewer.verdicts.solved.any():
            return
        yield (found := fewer)


def _used(solved: Result) -> int:
    return len(set(next(solved.lines())["colors"]))
