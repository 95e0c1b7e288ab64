"""`openlm solve`: answer a file's instances. A task with more to say has its own module here."""

import importlib
import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from openlm.commands.solve.session import Session
from openlm.core.building import locate
from openlm.core.errors import InputError, is_out_of_memory
from openlm.core.registry import is_built_in
from openlm.core.task import TASKS, Task
from openlm.evaluation.reading import has_suffix, open_input, records_of
from openlm.evaluation.sets import StoredSet
from openlm.files import formats
from openlm.files.sources import Input, Source
from openlm.runs import devices

log = logging.getLogger(__name__)


def main(args: Namespace) -> int:
    devices.keep_freed_memory()
    kind = None if args.task is None else _named_task(args.task)
    session = Session(args)
    with ExitStack() as stack:
        try:
            given = stack.enter_context(open_input(kind, args.file))
            kind = kind or _task_for(given, args)
            own = f"{__name__}.{kind.name}"
            answer = (
                importlib.import_module(own).answer
                if is_built_in(kind) and find_spec(own)
                else _answer
            )
            code = int(answer(session, kind, given))
            return 2 if session.damaged else code
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise InputError(
                    "out of memory: this instance is too large for this machine"
                ) from error
            raise


def _answer(session: Session, kind: type[Task], given: Input) -> int:
    """A line for each instance, as in predictions.jsonl."""
    session.choose(
        kind,
        flags=[flag for flag in ("source",) if flag in getattr(kind, "__dataclass_fields__", ())],
    )
    task = session.task
    statuses = Counter[str]()
    records = records_of(task, given, session.solver.uses_policy, session.damaged)
    instances = StoredSet(task, records, session.seed)
    for solved in session.evaluation(task).run(instances):
        sys.stdout.buffer.writelines(solved.text())
        wins = int(solved.verdicts.solved.view(len(solved.batch.ids), -1).any(1).sum())
        if wins == len(solved.batch.ids):
            statuses["solved"] += wins
        else:
            statuses.update(line.get("status", "answered") for line in solved.lines())
        session.draw(solved)
    sys.stdout.flush()
    print(", ".join(f"{count} {status}" for status, count in statuses.items()), file=sys.stderr)
    return 0 if statuses["solved"] == len(instances) else 1


def _named_task(name: str) -> type[Task]:
    """A registered name, a class's path, or a module that defines a task of its own name."""
    if "." in name:
        kind = locate(name)
        if not (isinstance(kind, type) and issubclass(kind, Task)):
            raise InputError(f"--task must name a Task class, not {name}")
        return kind
    try:
        return TASKS.find(name)
    except InputError:
        if not name.isidentifier() or find_spec(name) is None:
            raise
    locate(name)
    return TASKS.find(name)


def _task_for(given: Input, args: Namespace) -> type[Task]:
    """By the content, or where that says too little, by the name."""
    tasks = [TASKS.find(name, built_in=True) for name in TASKS.built_in_names()]
    found = {kind for source in given.sources for kind in _readers(source, tasks)}
    if not found and any(source.format == formats.EDGE_LIST for source in given.sources):
        found = {kind for kind in tasks if formats.EDGE_LIST in getattr(kind, "formats", ())}
    for flag in ("colors", "source"):
        if getattr(args, flag) is not None:
            able = [kind for kind in tasks if flag in kind.__dataclass_fields__]  # type: ignore[attr-defined]
            found = {k for k in able if any(s.format in k.formats for s in given.sources)} or found  # type: ignore[attr-defined]
    if len(found) == 1:
        return found.pop()
    if found:
        names = " or ".join(f"--task {name}" for name in sorted(kind.name for kind in found))
        raise InputError(f"{given.name} could be for several tasks: add {names}")
    if given.is_collection or not given.sources:
        raise InputError(f"{given.name} has no files that a task reads")
    source = given.only()
    what = source.format or ("in no format that is known" if source.head.strip() else "empty")
    raise InputError(f"{source.name}, line 1: this is {what}, which no task reads")


def _readers(source: Source, tasks: list[Any]) -> Iterator[Any]:
    """A task's first format is its own, where others may read it too."""
    by_content = [kind for kind in tasks if source.format in getattr(kind, "formats", ())[:1]]
    by_name = [kind for kind in tasks if has_suffix(kind, source)]
    yield from by_content or (by_name if source.format in (None, formats.EDGE_LIST) else [])
