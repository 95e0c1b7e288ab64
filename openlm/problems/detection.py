"""Telling from its content, or else from its name, which task a file is for."""

from collections.abc import Collection

from openlm.core.abilities import FileFormat, Variants
from openlm.core.errors import InputError
from openlm.core.problem import TASKS, fields_of
from openlm.core.task import Task
from openlm.files import formats
from openlm.files.sources import Input, Source
from openlm.problems.reading import has_suffix


def built_in_tasks() -> list[type[Task]]:
    return [TASKS.find(name, built_in=True) for name in TASKS.built_in_names()]


def variant_in(kind: type[Variants], given: Input) -> str | None:
    """The one variant that the files are for, unless they may be another task's."""
    formats_without_keywords = (None, formats.JSON, formats.CSV, *formats.GUESSED)
    for source in given.sources:
        if source.format not in formats_without_keywords or source.plain_name.endswith(".wcnf"):
            return None
    # A line of JSON objects may be huge, and is no start.
    plain = (one for one in given.sources if not one.head.lstrip().startswith((b"{", b"[{")))
    found = {kind.variant_of(source.lines()) for source in plain} - {None}
    if len(found) > 1:
        kinds = " and ".join(sorted(map(str, found)))
        raise InputError(f"{given.name} has files for {kinds}: solve each by itself")
    return next(iter(found), None)


def tasks_for(
    given: Input, wanted_fields: Collection[str] = (), told_format: str | None = None
) -> list[type[Task]]:
    """The built-in tasks that fit. Those that have the `wanted_fields` and can read it win."""
    tasks = [kind for kind in built_in_tasks() if not issubclass(kind, Variants)]
    if told_format is None:
        present = {source.format for source in given.sources}
        found = {kind for source in given.sources for kind in _readers(source, tasks)}
    else:
        present = {told_format}
        found = {kind for kind in tasks if formats_of(kind)[:1] == (told_format,)}
    if present == {formats.CSV} and wanted_fields:
        present = {formats.EDGE_LIST}
    if formats.BINARY_COL in present:
        found |= {kind for kind in tasks if formats_of(kind)[:1] == (formats.COL,)}
    found = found or {kind for kind in tasks if present & {*formats_of(kind)}}
    for field in wanted_fields:
        able = {
            kind for kind in tasks if field in fields_of(kind) and present & {*formats_of(kind)}
        }
        found = able or found
    if found:
        return sorted(found, key=lambda kind: kind.name)
    if given.is_collection or not given.sources:
        raise InputError(f"{given.name} has no files that a task reads")
    source = given.only()
    if source.format is None and source.head.strip():
        raise InputError(
            f"{source.name}, line 1: this is in no format that is known. Name the task with "
            "--task, and its reader will say what is wrong"
        )
    advice = ". If it lists a graph's edges, add --task" if source.format == formats.CSV else ""
    what = source.format or "empty"
    raise InputError(f"{source.name}, line 1: this is {what}, which no task reads{advice}")


def _readers(source: Source, tasks: list[type[Task]]) -> list[type[Task]]:
    by_name = [kind for kind in tasks if has_suffix(source, getattr(kind, "file_suffixes", ()))]
    if source.format == formats.GSET and source.plain_name.endswith(".wcnf"):
        return by_name  # an empty clause and then unit ones look the same
    by_content = [kind for kind in tasks if source.format in formats_of(kind)[:1]]
    by_content = by_content or [
        kind for kind in tasks if source.format in _only_read_by(kind, tasks)
    ]
    if by_content or source.format not in (None, formats.EDGE_LIST):
        return by_content
    return by_name


def _only_read_by(kind: type[Task], tasks: list[type[Task]]) -> set[str]:
    others = (formats_of(other) for other in tasks if other is not kind)
    return set(formats_of(kind)).difference(*others)


def formats_of(kind: type) -> tuple[str, ...]:
    return kind.formats if issubclass(kind, FileFormat) else ()
