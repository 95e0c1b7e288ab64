"""Measurements that are saved one by one, so that a benchmark can go on where it has stopped."""

import json
import multiprocessing
import resource
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import torch

from openlm.core.memory import keep_freed_memory

T = TypeVar("T")

_MOST_BYTES = 2**33  # of address space
_SECONDS_TO_SPARE = 600  # for loading, compiling and testing, on top of a run's own


@dataclass
class Ledger:
    folder: Path
    data: Path | None  # holds the public files, and their best solutions
    quick: bool  # tiny sizes, in this process

    def size(self, full: T, tiny: T) -> T:
        return tiny if self.quick else full

    @cached_property
    def _worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _confine)

    def measured(self, key: dict[str, object], work: Callable[[], T], seconds: float) -> T:
        """The saved row for `key`, or else the result of `work` in a process under caps."""
        path = self.folder / "rows.jsonl"
        for line in path.read_text().splitlines() if path.exists() else ():
            if (saved := json.loads(line))["key"] == key:
                return cast(T, saved["row"])
        row = work() if self.quick else self._worker.submit(_within, work, seconds).result()
        with path.open("a") as file:
            file.write(json.dumps({"key": key, "row": row}) + "\n")
        return row


def _confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    torch.set_num_threads(1)
    keep_freed_memory()


def _within(work: Callable[[], T], seconds: float) -> T:
    signal.alarm(round(seconds) + _SECONDS_TO_SPARE)
    try:
        return work()
    finally:
        signal.alarm(0)
