"""A task's instances from a path: a file, a folder, an archive or standard input."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from openlm.core.abilities import FileFormat
from openlm.core.anytime import AnswerFiles
from openlm.core.errors import InputError
from openlm.core.overrides import is_overridden
from openlm.core.problem import Problem, Record
from openlm.files import formats
from openlm.files.companions import is_companion
from openlm.files.graph_settings import GraphSettings
from openlm.files.sources import Input, Source

log = logging.getLogger(__name__)

_PACKED = (".gz", ".bz2", ".xz", ".lzma", ".zip", ".tar", ".tgz", ".npz", ".pt", ".pth", ".xlsx")


def open_input(kind: type | None, path: str | Path) -> Input:
    """A task that lists a suffix such as .gz or .npz, and reads paths, unpacks those itself."""
    if kind is None or not issubclass(kind, FileFormat) or not _reads_paths(kind):
        return Input(path)
    own = tuple(suffix for suffix in kind.file_suffixes if suffix.endswith(_PACKED))
    return Input(path, lambda name: name.lower().endswith(own))


def _reads_paths(kind: type) -> bool:
    return is_overridden(kind, FileFormat, "read")


def read_records(task: Problem, path: str | Path, for_policy: bool) -> Iterator[Record]:
    with open_input(type(task), path) as given:
        yield from records_of(task, given, for_policy)


def adopted(task: Problem, given: object) -> Iterator[Record]:
    """One object of another library, such as a NetworkX graph, or a list of them."""
    if not isinstance(task, FileFormat) or not is_overridden(type(task), FileFormat, "adopt"):
        raise InputError(f"task={task.name} takes a path or a batch, not a {type(given).__name__}")
    objects = given if isinstance(given, list | tuple) else [given]
    if not objects:
        raise InputError("there are no instances")
    for number, data in enumerate(map(task.adopt, objects)):
        yield Record(str(number), getattr(data, "size", 1), data)


def starting_from(task: Problem, records: Iterable[Record], start: object) -> list[Record]:
    """The one record, to be solved from `start`, which is an answer or the path of one."""
    if not isinstance(task, AnswerFiles):
        raise InputError(f"task={task.name} takes no start")
    if isinstance(start, str | Path):
        with Input(start) as given:
            start = task.read_answer(given.only())
    if len(listed := list(records)) != 1:
        raise InputError(f"a start is for one instance, and there are {len(listed)}")
    return [task.starting_from(listed[0], start)]


def records_of(
    task: Problem, given: Input, for_policy: bool, damaged: list[str] | None = None
) -> "Records":
    """A collection's files come in the natural order of their names. What is skipped is named.

    With `for_policy`, an instance that the task's policy cannot take is refused. A damaged file is
    refused too, or if there are several and `damaged` is given, it is added to that list.
    """
    if not (_reads_paths(type(task)) or is_overridden(type(task), FileFormat, "parse")):
        raise InputError(
            f"task={task.name} has no file format, so it cannot read {given.name}: inherit "
            "openlm.tasks.FileFormat, and define read and collate"
        )
    return Records(task, given, for_policy, damaged)


class Records(Iterator[Record]):
    """If reading one file is interrupted, as by a time limit, it goes on with the next."""

    def __init__(
        self, task: Problem, given: Input, for_policy: bool, damaged: list[str] | None
    ) -> None:
        self.task, self.given, self.for_policy = task, given, for_policy
        self._reader = cast(FileFormat, task)
        self.damaged = damaged if len(given.sources) > 1 else None
        self.latest_file: str | None = None  # the id of the one that is being read
        self._owners: dict[str, str] = {}  # the file that each id of an archive came from
        self._empty_files = 0
        self._own = [x for x in given.sources if not given.is_collection or self._is_own(x)]
        if self._own:
            self.latest_file = self._own[0].id
        self._records = chain(chain.from_iterable(map(self._of_file, self._own)), self._at_end())

    def __next__(self) -> Record:
        return next(self._records)

    @property
    def is_one_file(self) -> bool:
        """False for a folder, whatever it holds."""
        return len(self._own) == 1 and not self.given.files[0].expanduser().is_dir()

    @property
    def files(self) -> set[Path]:
        """Those on disk that the records come from."""
        others = {one.path for one in self.given.sources} - {one.path for one in self._own}
        return set(self.given.files) - others

    def _of_file(self, source: Source) -> Iterator[Record]:
        self.latest_file = source.id
        records: Iterable[Record] = self._read(source)
        if self.damaged is not None:
            try:
                records = list(records)
            except InputError as error:
                log.error("error: %s", error)
                self.damaged.append(source.id)
                records = ()
        is_empty = True
        for record in records:
            is_empty = False
            if source.archives and self._owners.setdefault(str(record.id), source.id) != source.id:
                record = replace(record, id=f"{source.id}:{record.id}")
            yield record
        self._empty_files += is_empty

    def _at_end(self) -> Iterator[Record]:
        self.latest_file = None
        given, read = self.given, {source.id for source in self._own}
        skipped = [*given.skipped, *(one.id for one in given.sources if one.id not in read)]
        more = f" and {len(skipped) - 8} more" if len(skipped) > 8 else ""
        names = ", ".join(skipped[:8]) + more
        if self._empty_files == len(self._own):
            holds = f"; it holds {names}" if skipped else ""
            raise InputError(
                f"{given.name} has no files for task={self.task.name}, or no instances{holds}"
            )
        if skipped:
            log.warning("In %s, task=%s does not read: %s", given.name, self.task.name, names)
        yield from ()

    def _is_own(self, source: Source) -> bool:
        """Whether a file of a folder or an archive is to be read."""
        task = self._reader
        if has_suffix(source, task.file_suffixes):
            return not (task.formats == (formats.VRP,) and source.format == formats.TSP)
        is_told = isinstance(task, GraphSettings) and bool(task.format or task.columns)
        return (is_told or source.format in task.formats) and not is_companion(source, is_told)

    def _read(self, source: Source) -> Iterator[Record]:
        for record in self._parse(source):
            try:
                if self.for_policy:
                    self._reader.check_fits_policy(record)
            except InputError as error:
                raise InputError(f"{source.name}: {error}") from None
            yield record

    def _parse(self, source: Source) -> Iterator[Record]:
        task = self._reader
        if _reads_paths(type(task)):
            with source.as_file() as path:
                yield from task.read(path)
            return
        is_told = isinstance(task, GraphSettings) and (task.format or source.format == formats.CSV)
        if task.formats and not is_told:
            is_named = has_suffix(source, task.file_suffixes)
            check_format(source, task.formats, f"task={self.task.name}", is_named)
        yield from task.parse(source)


def has_suffix(source: Source, suffixes: tuple[str, ...]) -> bool:
    return source.id.lower().endswith(suffixes) or source.plain_name.lower().endswith(suffixes)


def check_format(
    source: Source, wanted: tuple[str, ...], reader: str, trust_name: bool = False
) -> None:
    is_trusted = trust_name and source.format in formats.GUESSED
    if source.format not in (None, *wanted) and not is_trusted:
        verb = "looks like" if source.format == formats.EDGE_LIST else "is"
        reads = "graphs" if formats.GML in wanted else " or ".join(wanted)
        advice = "; --format (task.format) can say otherwise" if formats.GML in wanted else ""
        source.refuse(1, f"this {verb} {source.format}, but {reader} reads {reads}{advice}")
