"""A task's instances from a path: a file, a folder, an archive or standard input."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from openlm.core.abilities import FileFormat, Record, ability_of, implements
from openlm.core.errors import InputError
from openlm.core.task import Task
from openlm.files import formats
from openlm.files.sources import Input, Source

log = logging.getLogger(__name__)

_PACKED = (".gz", ".bz2", ".xz", ".lzma", ".zip", ".tar", ".tgz", ".npz", ".pt", ".pth", ".xlsx")


def suffixes_of(task: Task | type[Task]) -> tuple[str, ...]:
    return tuple(getattr(task, "file_suffixes", ()))


def formats_of(task: Task | type[Task]) -> tuple[str, ...]:
    """Those that the task reads. The first is its own, though other tasks may read it too."""
    return tuple(getattr(task, "formats", ()))


def open_input(task: Task | type[Task] | None, path: str | Path) -> Input:
    """A task that lists a suffix such as .gz or .npz, and reads paths, unpacks those itself."""
    kind = task if task is None or isinstance(task, type) else type(task)
    if kind is None or not implements(kind, FileFormat, "read"):
        return Input(path)
    own = tuple(suffix for suffix in suffixes_of(kind) if suffix.endswith(_PACKED))
    return Input(path, lambda name: name.lower().endswith(own))


def read_records(task: Task, path: str | Path, for_policy: bool) -> Iterator[Record]:
    with open_input(task, path) as given:
        yield from records_of(task, given, for_policy)


def records_of(
    task: Task, given: Input, for_policy: bool, damaged: list[str] | None = None
) -> Iterator[Record]:
    """A collection's files come in the natural order of their names. What is skipped is named.

    With `for_policy`, an instance that the task's policy cannot take is refused. A damaged one
    among the task's own files is refused too, or added to `damaged` if that list is given.
    """
    if not any(implements(type(task), FileFormat, method) for method in ("read", "parse")):
        raise InputError(f"task={task.name} has no file format, so it cannot read {given.name}")
    skipped = list(given.skipped)
    count = 0
    owners: dict[str, str] = {}  # the file that each id of an archive came from
    for source in given.sources:
        records: Iterable[Record] = _read(task, source, for_policy)
        if given.is_collection and not has_suffix(task, source):
            try:
                if source.format not in formats_of(task):
                    skipped.append(source.id)
                    continue
                records = list(records)
            except InputError as error:
                log.warning("Skipping %s", error)
                continue
        elif damaged is not None and len(given.sources) > 1:
            try:
                records = list(records)
            except InputError as error:
                log.error("error: %s", error)
                damaged.append(source.id)
                continue
        for record in records:
            if source.in_archive and owners.setdefault(str(record.id), source.id) != source.id:
                record = replace(record, id=f"{source.id}:{record.id}")
            count += 1
            yield record
    names = ", ".join(skipped[:8]) + (f" and {len(skipped) - 8} more" if len(skipped) > 8 else "")
    if not count:
        holds = f"; it holds {names}" if skipped else ""
        raise InputError(f"{given.name} has no files for task={task.name}, or no instances{holds}")
    if skipped:
        log.warning("In %s, task=%s does not read: %s", given.name, task.name, names)


def has_suffix(task: Task | type[Task], source: Source) -> bool:
    suffixes = suffixes_of(task)
    return source.id.lower().endswith(suffixes) or source.plain_name.lower().endswith(suffixes)


def check_format(
    source: Source, wanted: tuple[str, ...], reader: str, trust_name: bool = False
) -> None:
    is_trusted = trust_name and source.format in formats.GUESSED
    if source.format not in (None, *wanted) and not is_trusted:
        verb = "looks like" if source.format == formats.EDGE_LIST else "is"
        source.refuse(1, f"this {verb} {source.format}, but {reader} reads {' or '.join(wanted)}")


def _read(task: Task, source: Source, for_policy: bool) -> Iterator[Record]:
    checker = ability_of(task, FileFormat, "check_fits_policy") if for_policy else None
    for record in _parse(task, source):
        if checker is not None:
            try:
                checker.check_fits_policy(record)
            except InputError as error:
                raise InputError(f"{source.name}: {error}") from None
        yield record


def _parse(task: Task, source: Source) -> Iterator[Record]:
    if (reader := ability_of(task, FileFormat, "read")) is not None:
        with source.as_file() as path:
            yield from reader.read(path)
    elif (parser := ability_of(task, FileFormat, "parse")) is not None:
        if formats_of(task):
            check_format(source, formats_of(task), f"task={task.name}", has_suffix(task, source))
        yield from parser.parse(source)
