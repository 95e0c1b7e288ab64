"""Telling from its content, or else from its name, which task a file is for."""

from collections.abc import Collection

from openlm.core.abilities import Variants
from openlm.core.errors import InputError
from openlm.files import formats
from openlm.files.sources import Input, Source
from openlm.problems.built_in import BUILT_IN
from openlm.problems.reading import has_suffix

_FORMATS = {name: one.formats for name, one in BUILT_IN.items() if one.formats}


def has_no_keywords(given: Input) -> bool:
    """Whether the files are in no format that names a task, as a puzzle's starts are."""
    return all(
        source.format in (None, formats.JSON, formats.CSV, *formats.GUESSED)
        and not source.plain_name.endswith(".wcnf")
        for source in given.sources
    )


def variant_in(kind: type[Variants], given: Input) -> str | None:
    """The one variant that the files are for, unless they may be another task's."""
    if not has_no_keywords(given):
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
) -> list[str]:
    """The built-in tasks that fit. Those that have the `wanted_fields` and can read it win."""
    if told_format is None:
        present = {source.format for source in given.sources}
        found = {name for source in given.sources for name in readers_of(source)}
    else:
        present, found = {told_format}, _owners(told_format)
    if present == {formats.CSV} and wanted_fields:
        present = {formats.EDGE_LIST}
    if formats.BINARY_COL in present:
        found |= _owners(formats.COL)
    able = {name for name, read in _FORMATS.items() if present & {*read}}
    found = found or able
    for field in wanted_fields:
        having = {name for name in able if field in BUILT_IN[name].fields}
        found = having & found or having or found
    if found:  # a task that yields is here for files that only it reads, and so takes them all
        return sorted(found - {BUILT_IN[name].yields_to for name in found})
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


def _owners(kind: str | None) -> set[str]:
    return {name for name, read in _FORMATS.items() if read[0] == kind}


def _preferred(names: set[str]) -> set[str]:
    return {name for name in names if BUILT_IN[name].yields_to not in names}


def readers_of(source: Source) -> set[str]:
    by_name = _preferred({x for x in _FORMATS if has_suffix(source, BUILT_IN[x].suffixes)})
    if source.format == formats.GSET and source.plain_name.endswith(".wcnf"):
        return by_name  # an empty clause and then unit ones look the same
    able = _preferred({name for name, read in _FORMATS.items() if source.format in read})
    by_content = _owners(source.format) or (able if len(able) == 1 else set())
    return by_content if by_content or source.format not in (None, formats.EDGE_LIST) else by_name
