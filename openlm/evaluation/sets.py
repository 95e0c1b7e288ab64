"""Sets of instances, generated or read from files, and their division into batches."""

import pickle
import re
import tempfile
import weakref
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from openlm.core.errors import InputError
from openlm.core.noise import Noise
from openlm.core.solver import Batch
from openlm.core.task import Record, Task

CPU = torch.device("cpu")
_MAX_ROWS = 2**14  # bounds what is kept for each row, however short
_KEPT_IN_MEMORY = 2**25  # bytes of parsed instances; the rest go to a temporary file


class InstanceSet(ABC):
    """Numbered instances. Numbers past the end wrap around, with fresh noise."""

    task: Task[Any, Any]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self, numbers: range, device: torch.device = CPU) -> Batch: ...

    @abstractmethod
    def split(self, numbers: range) -> Iterator[range]:
        """Consecutive runs of `numbers`, each within the task's budget for a batch."""

    def batches(self, device: torch.device = CPU) -> Iterator[Batch]:
        return (self.batch(numbers, device) for numbers in self.split(range(len(self))))

    def _rows_that_fit(self, size: int) -> int:
        return max(1, min(_MAX_ROWS, self.task.batch_budget // (size * self.task.attempts())))


class GeneratedSet(InstanceSet):
    def __init__(
        self,
        task: Task[Any, Any],
        seed: int,
        split: str,
        length: int,
        density: float,
        count: int,
        noise_seed: int | None = None,
    ) -> None:
        self.task, self.seed, self.name = task, seed, split
        self.noise_seed = seed if noise_seed is None else noise_seed
        self.length, self.density, self.count = length, density, count

    def __len__(self) -> int:
        return self.count

    def batch(self, numbers: range, device: torch.device = CPU) -> Batch:
        index = torch.arange(numbers.start, numbers.stop, device=device)
        noise = Noise.of(self.seed, self.name, index % self.count)
        return Batch(
            self.task.generate(noise, self.length, self.density),
            Noise.of(self.noise_seed, f"solve {self.name}", index),
            [str(number % self.count) for number in numbers],
        )

    def split(self, numbers: range) -> Iterator[range]:
        rows = self._rows_that_fit(self.task.size(self.length, self.density))
        return (numbers[start : start + rows] for start in range(0, len(numbers), rows))


class StoredSet(InstanceSet):
    """Records that are parsed once, so a bad line is refused before any work, and then spooled."""

    def __init__(
        self, task: Task[Any, Any], records: Iterable[Record], seed: int = 0, split: str = "test"
    ) -> None:
        self.task, self.seed, self.name = task, seed, split
        self._spool = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._offsets, self._sizes, self._kinds = array("q"), array("q"), array("b")
        for record in records:
            self._offsets.append(self._spool.tell())
            self._sizes.append(record.size)
            self._kinds.append(record.kind)
            pickle.dump(record, self._spool)

    def __len__(self) -> int:
        return len(self._offsets)

    def record(self, number: int) -> Record:
        self._spool.seek(self._offsets[number % len(self)])
        record: Record = pickle.load(self._spool)
        return record

    def batch(self, numbers: range, device: torch.device = CPU) -> Batch:
        records = [self.record(number) for number in numbers]
        index = torch.arange(numbers.start, numbers.stop, device=device)
        noise = Noise.of(self.seed, f"solve {self.name}", index)
        return Batch(self.task.collate(records, device), noise, [one.id for one in records])

    def split(self, numbers: range) -> Iterator[range]:
        start, largest = numbers.start, 1
        for number in numbers:
            largest = max(largest, self._sizes[number])
            full = number - start >= self._rows_that_fit(largest)
            if full or self._kinds[number] != self._kinds[start]:
                yield range(start, number)
                start, largest = number, max(1, self._sizes[number])
        if start < numbers.stop:
            yield range(start, numbers.stop)


def read_records(task: Task[Any, Any], path: Path, for_policy: bool) -> Iterator[Record]:
    """The instances of a file, or of a folder's files in the natural order of their names."""
    files = [path]
    if path.is_dir():
        files = sorted(
            (file for file in path.iterdir() if _is_instance_file(task, file)), key=_natural_order
        )
        if not files:
            endings = ", ".join(task.file_suffixes) or "any known way"
            raise InputError(f"{path} has no files for task={task.name}, which end in {endings}")
    for file in files:
        for record in task.read(file):
            if for_policy:
                try:
                    task.check_fits_policy(record)
                except InputError as error:
                    raise InputError(f"{file}: {error}") from None
            yield record


def _is_instance_file(task: Task[Any, Any], file: Path) -> bool:
    name = file.name.lower()
    return file.is_file() and not name.startswith(".") and name.endswith(task.file_suffixes)


def _natural_order(file: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), file.name), file.name
