"""Sets of instances, generated or stored, and their division into batches."""

import hashlib
import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Iterator, Sized
from dataclasses import is_dataclass
from functools import cached_property
from typing import ClassVar, cast, get_type_hints

import torch
from torch import Tensor

from openlm.core import memory
from openlm.core.abilities import Description, FileFormat
from openlm.core.batch import Batch, NumberedIds
from openlm.core.errors import InputError
from openlm.core.noise import Noise
from openlm.core.overrides import defining_class
from openlm.core.problem import Record
from openlm.core.registry import is_built_in
from openlm.core.task import Task
from openlm.core.trees import map_tensors, tensors
from openlm.problems.reading import adopted

CPU = torch.device("cpu")
_MAX_ROWS = 2**14  # bounds what is kept for each row, however short
_BYTES_PER_BUDGET = 2**29  # of free memory, for each multiple of a task's batch budget
_KEPT_IN_MEMORY = 2**25  # bytes of parsed instances; the rest go to a temporary file


def batch_multiple(device: torch.device) -> int:
    """How many times a CPU's batch there is room for.

    Records, the instances of a search and their verifiers stay in the host's memory, so a GPU's
    batch must fit in both.
    """
    if device.type != "cuda":
        return 1
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    room = min(torch.cuda.mem_get_info(device)[0] + cached, memory.host_share())
    return max(1, room // _BYTES_PER_BUDGET)


class InstanceSet(ABC):
    """Numbered instances. Numbers past the end wrap around, with fresh noise."""

    task: Task
    is_generated: ClassVar[bool] = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self, numbers: range, device: torch.device = CPU) -> Batch: ...

    @abstractmethod
    def split(self, numbers: range, multiple: int = 1) -> Iterator[range]:
        """Consecutive runs of `numbers`, each within a `multiple` of the task's batch budget."""

    def training_batch(self, numbers: range, device: torch.device) -> Batch:
        return self.batch(numbers, device)

    def batches(self, device: torch.device = CPU) -> Iterator[Batch]:
        runs = self.split(range(len(self)), batch_multiple(device))
        return (self.batch(numbers, device) for numbers in runs)

    def fingerprint(self) -> str:
        """Equal for sets of the same instances, whatever solves them."""
        first = self.batch(range(1)).instances
        contents = getattr(first, "sources", None) or [x.tolist() for x in tensors(first)]
        return hashlib.sha256(pickle.dumps((self.task.name, len(self), contents))).hexdigest()[:16]

    def _rows_that_fit(self, size: int, multiple: int) -> int:
        if isinstance(self.task, Description) and self.task.has_description:
            size *= self.task.encoded_size
        fitting = multiple * self.task.batch_budget // max(1, size * self.task.attempts())
        return max(1, min(multiple * _MAX_ROWS, fitting))


class GeneratedSet(InstanceSet):
    is_generated = True

    def __init__(
        self,
        task: Task,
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
        self._ahead: dict[tuple[range, torch.device], Batch] = {}  # training batches made early

    def __len__(self) -> int:
        return self.count

    def batch(self, numbers: range, device: torch.device = CPU) -> Batch:
        return self.batch_at(torch.arange(numbers.start, numbers.stop, device=device), numbers)

    def training_batch(self, numbers: range, device: torch.device) -> Batch:
        """Where more rows cost no more to generate, the next batches are made with this one."""
        fitting = self._rows_that_fit(self.task.size(self.length, self.density), 1) // len(numbers)
        if min(fitting, self.task.batches_at_once) < 2:
            return self.batch(numbers, device)
        if (numbers, device) not in self._ahead:
            rows = len(numbers)
            made = range(
                numbers.start, numbers.start + rows * min(fitting, self.task.batches_at_once)
            )
            whole = self.batch(made, device)
            self._ahead = {
                (made[first : first + rows], device): _slice(whole, slice(first, first + rows))
                for first in range(0, len(made), rows)
            }
        return self._ahead[numbers, device]

    def batch_at(self, index: Tensor, numbers: range) -> Batch:
        """With the numbers in a tensor too, which a replayed graph can be given anew."""
        noise = Noise.of(self.seed, self.name, index % self.count)
        return Batch(
            self.task.generate(noise, self.length, self.density),
            Noise.of(self.noise_seed, f"solve {self.name}", index),
            NumberedIds(numbers, self.count),
        )

    def split(self, numbers: range, multiple: int = 1) -> Iterator[range]:
        rows = self._rows_that_fit(self.task.size(self.length, self.density), multiple)
        return (numbers[start : start + rows] for start in range(0, len(numbers), rows))


def _slice(batch: Batch, rows: slice) -> Batch:
    instances = map_tensors(lambda tensor: tensor[rows], batch.instances)
    return Batch(instances, batch.noise.select(rows), batch.ids[rows])


class StoredSet(InstanceSet):
    """Records that are parsed once, so a bad line is refused before any work, and then spooled."""

    def __init__(
        self, task: Task, records: Iterable[Record], seed: int = 0, split: str = "test"
    ) -> None:
        self.task, self.seed, self.name = task, seed, split
        self._spool = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._offsets = array("q")
        self._sizes = array("q")
        self._kinds = array("q")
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

    def records(self) -> Iterator[Record]:
        return map(self.record, range(len(self)))

    def batch(self, numbers: range, device: torch.device = CPU) -> Batch:
        task = self.task
        records = [self.record(number) for number in numbers]
        index = torch.arange(numbers.start, numbers.stop, device=device)
        noise = Noise.of(self.seed, f"solve {self.name}", index)
        instances = cast(FileFormat, task).collate(records, device)
        limits = None
        if not (task.ignores_padding or isinstance(task.step_limit(instances), Tensor)):
            alone = [
                task.step_limit(cast(FileFormat, task).collate([record], CPU)) for record in records
            ]
            limits = torch.tensor(alone, device=device)
        return Batch(instances, noise, [one.id for one in records], limits)

    def split(self, numbers: range, multiple: int = 1) -> Iterator[range]:
        start = numbers.start
        largest = 1
        for number in numbers:
            largest = max(largest, self._sizes[number])
            full = number - start >= self._rows_that_fit(largest, multiple)
            if full or self._kinds[number] != self._kinds[start]:
                yield range(start, number)
                start = number
                largest = max(1, self._sizes[number])
        if start < numbers.stop:
            yield range(start, numbers.stop)

    def fingerprint(self) -> str:
        self._spool.seek(0)
        return hashlib.file_digest(self._spool, "sha256").hexdigest()[:16]


class GivenSet(InstanceSet):
    """One batch that a program has made itself."""

    def __init__(self, task: Task, instances: object, seed: int = 0) -> None:
        self.task, self.instances, self.seed = task, instances, seed

    def __len__(self) -> int:
        if isinstance(self.instances, Sized):
            return len(self.instances)
        return len(tensors(self.instances)[0])

    def batch(self, numbers: range, device: torch.device = CPU) -> Batch:
        index = torch.arange(numbers.start, numbers.stop, device=device)
        instances = self.task.select(map_tensors(lambda x: x.to(device), self.instances), index)
        return Batch(
            instances, Noise.of(self.seed, "solve test", index), NumberedIds(numbers, len(self))
        )

    def split(self, numbers: range, multiple: int = 1) -> Iterator[range]:
        size = sum(tensor.numel() for tensor in tensors(self.instances)) // len(self)
        rows = self._rows_that_fit(size, multiple)
        return (numbers[start : start + rows] for start in range(0, len(numbers), rows))


def set_of_objects(task: Task, instances: object, seed: int) -> InstanceSet:
    """A batch as the task makes them, or the objects of another library that the task adopts."""
    owner = defining_class(type(task), "generate")
    if owner is not None and is_built_in(owner):  # it says what its batches are
        is_batch = isinstance(instances, get_type_hints(task.generate)["return"])
    else:
        is_batch = isinstance(instances, Tensor) or is_dataclass(instances)
    if not is_batch:
        return StoredSet(task, adopted(task, instances), seed)
    if not len(found := GivenSet(task, instances, seed)):
        raise InputError("there are no instances")
    return found


class LazyBatch:
    """Some of a set's instances, made when first used, so that a CUDA graph can capture that."""

    def __init__(self, source: InstanceSet, numbers: range, device: torch.device) -> None:
        self.source, self.numbers, self.device = source, numbers, device

    @cached_property
    def batch(self) -> Batch:
        return self.source.training_batch(self.numbers, self.device)

    def __getattr__(self, name: str) -> object:
        """To a Lightning callback it is a `Batch`."""
        if name not in ("instances", "noise", "ids", "limits", "repeat"):
            raise AttributeError(name)
        return getattr(self.batch, name)
