"""A folder of runs as data, and which of their settings vary."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from openlm.core.errors import InputError, explain
from openlm.runs.folder import RunFolder, find_runs, flatten, read_curves, read_json

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

TEST_LENGTH = "data.test_length"
_BOOKKEEPING = (
    "logger.",
    "ckpt_every",
    "data.curve_",
    "solver.seed",
    "solver.cache_dir",
    "solver.concurrency",
    "trainer.enable_progress_bar",
)


@dataclass
class Run:
    name: str
    status: str = "damaged"
    headline: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # flat, and hashable
    metrics: dict[str, Any] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    by_length: dict[int, float] = field(default_factory=dict)
    note: str = ""

    @property
    def score(self) -> float | None:
        return self.metrics.get(f"test/{self.headline}")

    def describe(self, keys: Iterable[str]) -> str:
        named = (key for key in keys if key in self.settings)
        return ", ".join(
            str(self.settings[key]) if key == "solver" else f"{key}={self.settings[key]}"
            for key in named
        )


def load_runs(root: Path) -> list[Run]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    runs = [_load(folder, root) for folder in find_runs(root)]
    if not runs:
        raise InputError(f"there are no runs under {root}: a run's folder holds a run.json")
    keys = swept_keys(runs)
    return sorted(runs, key=lambda run: [order(run.settings.get(key)) for key in keys])


def _load(folder: RunFolder, root: Path) -> Run:
    """A damaged file costs what it held, and is named in the run's note."""
    run = Run(
        root.resolve().name if folder.path == root else folder.path.relative_to(root).as_posix()
    )
    problems = []

    def read(reader: Callable[[], Any], nothing: Any) -> Any:
        try:
            return reader()
        except (InputError, OSError) as error:
            log.warning("warning: %s", explain(error))
            problems.append(explain(error))
            return nothing

    record = read(folder.record, {})
    run.headline, run.metrics = record.get("headline", ""), read(folder.metrics, {})
    run.settings = _settings(read(folder.config, {}), record)
    run.curves = read(lambda: read_curves(folder.curves_file), [])
    lengths = read(lambda: read_json(folder.lengths_file), {})
    run.by_length = {int(n): score for n, score in lengths.items() if score is not None}
    if run.score is not None and TEST_LENGTH in run.settings:
        run.by_length[run.settings[TEST_LENGTH]] = run.score
    status = record.get("status", "damaged")
    run.status = "damaged" if problems else "unfinished" if status == "running" else status
    if folder.error_file.exists():
        problems.append(folder.error_file.read_text("utf-8", "replace"))
    run.note = "; ".join(problem.partition("\n")[0] for problem in problems)
    return run


def _settings(config: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {key: record[key] for key in ("task", "solver") if key in record}
    for key, value in flatten(config).items():
        if key == "objective._target_":
            settings["objective"] = str(value).rpartition(".")[2].lower()
        elif not key.startswith(_BOOKKEEPING) and not key.endswith("._target_"):
            settings[key] = str(value) if isinstance(value, list) else value
    if record.get("command") == "train":
        settings.pop("ckpt_path", None)  # a resumed run is the same run
    if settings.get("data.test_seed") == settings.get("seed"):
        settings.pop("data.test_seed", None)
    if settings.get("data.test_path") is not None:  # a file has its own lengths
        for key in (TEST_LENGTH, "data.test_density", "data.test_size"):
            settings.pop(key, None)
    return settings


def swept_keys(runs: list[Run]) -> list[str]:
    """The task and the solver if they vary, and keys that vary for one task and solver."""
    kinds = group(runs, lambda run: (run.settings.get("task"), run.settings.get("solver")))
    varying = {key for alike in kinds.values() for key in _varying(alike)}
    varying |= {"task", "solver"} & _varying(runs)
    in_order = dict.fromkeys(key for run in runs for key in run.settings if key in varying)
    return sorted(in_order, key=lambda key: key == "seed")


def _varying(runs: list[Run]) -> set[str]:
    values = defaultdict(set)
    for run in runs:
        for key, value in run.settings.items():
            values[key].add(value)
    return {key for key in values if len(values[key]) > 1}


def group(runs: Iterable[Run], by: Callable[[Run], K]) -> dict[K, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return dict(groups)


def order(value: Any) -> tuple[int, float, str]:
    """Numbers by size, then anything else by its text."""
    return (0, value, "") if isinstance(value, int | float) else (1, 0, str(value))
