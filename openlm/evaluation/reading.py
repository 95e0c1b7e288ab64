"""A task's instances from a path: a file, a folder, an archive or standard input."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from openlm.core.abilities import FileFormat, Record, defines
from openlm.core.errors import InputError
from openlm.files import formats
from openlm.files.sources import Input, Source

log = logging.getLogger(__name__)

_PACKED = (".gz", ".bz2", ".xz", ".lzma", ".zip", ".tar", ".tgz", ".npz", ".pt", ".pth", ".xlsx")


def open_input(task: Any, path: str | Path) -> Input:
    """A task that lists a suffix such as .gz or .npz, and reads paths, unpacks those itself."""
    suffixes = tuple(getattr(task, "file_suffixes", ())) if defines(task, FileFormat.read) else ()
    own = tuple(suffix for suffix in suffixes if suffix.endswith(_PACKED))
    return Input(path, lambda name: name.lower().endswith(own))


def read_records(task: Any, path: str | Path, for_policy: bool) -> Iterator[Record]:
    with open_input(task, path) as given:
        yield from records_of(task, given, for_policy)


def records_of(
    task: Any, given: Input, for_policy: bool, damaged: list[str] | None = None
) -> Iterator[Record]:
    """A collection's files come in the natural order of their names. What is skipped is named.

    A damaged one among the task's own files is refused, or added to `damaged` if that is given.
    """
    if not (defines(task, FileFormat.read) or defines(task, FileFormat.parse)):
        raise InputError(f"task={task.name} has no file format, so it cannot read {given.name}")
    skipped = list(given.skipped)
    count = 0
    owners: dict[str, str] = {}  # the file that each id of an archive came from
    for source in given.sources:
        records: Any = _read(task, source, for_policy)
        if given.is_collection and not has_suffix(task, source):
            try:
                records = list(records) if source.format in getattr(task, "formats", ()) else None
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
        if records is None:
            skipped.append(source.id)
        for record in records or ():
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


def has_suffix(task: Any, source: Source) -> bool:
    suffixes = tuple(getattr(task, "file_suffixes", ()))
    return source.id.lower().endswith(suffixes) or source.plain_name.lower().endswith(suffixes)


def check_format(
    source: Source, wanted: tuple[str, ...], reader: str, trust_name: bool = False
) -> None:
    is_guess = source.format == formats.EDGE_LIST
    if source.format not in (None, *wanted) and not (is_guess and trust_name):
        verb = "looks like" if is_guess else "is"
        source.refuse(1, f"this {verb} {source.format}, but {reader} reads {' or '.join(wanted)}")


def _read(task: Any, source: Source, for_policy: bool) -> Iterator[Record]:
    for record in _parse(task, source):
        if for_policy and defines(task, FileFormat.check_fits_policy):
            try:
                task.check_fits_policy(record)
            except InputError as error:
                raise InputError(f"{source.name}: {error}") from None
        yield record


def _parse(task: Any, source: Source) -> Iterator[Record]:
    if defines(task, FileFormat.read):
        with source.as_file() as path:
            yield from task.read(path)
        return
    if task.formats:
        check_format(source, task.formats, f"task={task.name}", has_suffix(task, source))
    yield from task.parse(source)
