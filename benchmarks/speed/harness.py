"""Timing contenders side by side, and the tables that result."""

import ctypes
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from openlm.runs import devices


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    peak_bytes: int | None  # above what was in use before
    result: Any

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def cells(self) -> list[str]:
        spread = f"{duration(min(self.seconds))} to {duration(max(self.seconds))}"
        peak = "n/a" if self.peak_bytes is None else f"{self.peak_bytes / 1e6:,.0f} MB"
        return [duration(self.median), spread, peak]


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(x)} |" for x in lines), ""])


def publish(tables: Iterable[Table], folder: Path, device: torch.device) -> None:
    """Print each table as it comes, and keep them all in results.md."""
    machine = f"{devices.describe(device)}, {platform.machine()}, torch {torch.__version__}\n"
    with (folder / "results.md").open("w", encoding="utf-8") as file:
        for text in chain([machine], (table.markdown() for table in tables)):
            print(text, file=file, flush=True)
            print(text, flush=True)
    print(f"Written to {folder}")


TIMING_HEADER = ["median", "range", "peak memory"]


@dataclass(frozen=True)
class Bench:
    device: torch.device
    repeats: int
    quick: bool  # tiny sizes, to check that everything runs

    def size(self, full: int, tiny: int) -> int:
        return tiny if self.quick else full

    def race(
        self,
        contenders: dict[str, Callable[[], Any]],
        check: Callable[[dict[str, Any]], None] = lambda results: None,
    ) -> dict[str, Timing]:
        """Warm each up, `check` their results, then time them in turns so that drift hits all."""
        results = {name: run() for name, run in contenders.items()}
        check(results)
        peaks = {name: self._peak(run) for name, run in contenders.items()}
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.repeats):
            for name, run in contenders.items():
                seconds[name].append(self._time(run))
        return {name: Timing(seconds[name], peaks[name], results[name]) for name in contenders}

    def _time(self, run: Callable[[], Any]) -> float:
        """The mean of as many calls as fill a fifth of a second."""
        calls = 0
        started = self._clock()
        while not calls or self._clock() - started < (0 if self.quick else 0.2):
            run()
            calls += 1
        return (self._clock() - started) / calls

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def _peak(self, run: Callable[[], Any]) -> int | None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)
            before = torch.cuda.memory_allocated(self.device)
            run()
            return torch.cuda.max_memory_allocated(self.device) - before
        if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
            return None
        libc.malloc_trim(0)
        try:
            Path("/proc/self/clear_refs").write_text("5")  # resets this process's high-water mark
        except OSError:
            return None
        before = _status_bytes("VmRSS")
        run()
        return max(0, _status_bytes("VmHWM") - before)


def _status_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def require(agree: Any, what: str) -> None:
    if not agree:
        raise SystemExit(f"the contenders disagree on {what}, so their times mean nothing")


def relative_table(title: str, timings: dict[str, Timing]) -> Table:
    """Each contender's time, also as a multiple of the first one's."""
    unit = next(iter(timings.values())).median
    rows = [[name, *one.cells(), ratio(one.median / unit)] for name, one in timings.items()]
    return Table(title, ["", *TIMING_HEADER, "relative time"], rows)
