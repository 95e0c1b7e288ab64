"""A folder of runs as data, and which of their settings vary."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from openlm.core.building import Settings
from openlm.core.errors import InputError, explain
from openlm.core.scale import WHEN_SOLVED, MetricScale
from openlm.report.task_keys import keys_of_policy, keys_of_solving
from openlm.runs.folder import RunFolder, find_runs, flatten, read_curves, read_json

log = logging.getLogger(__name__)

Value = int | float | str | None  # of a setting
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

SOLVED = "test/solved_rate"
SECONDS = "test/seconds_per_instance"
TEST_LENGTH = "data.test_length"
STEPS_TO_TARGET, SECONDS_TO_TARGET = "train/steps_to_target", "train/seconds_to_target"
_TO_TARGET = {
    "steps_to_target": MetricScale("steps to target", low=0, higher_is_better=False),
    "seconds_to_target": MetricScale("seconds to target", low=0, higher_is_better=False),
}
_BOOKKEEPING = (
    "logger.",
    "ckpt_every",
    "predictions",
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
    settings: dict[str, Value] = field(default_factory=dict)  # flat, and hashable
    metrics: dict[str, float | None] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    by_length: dict[int, float] = field(default_factory=dict)
    note: str = ""
    scales: dict[str, MetricScale] = field(
        default_factory=dict
    )  # as the task's metrics declared them
    test_set: str | None = None  # its fingerprint
    outcomes: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    scored_by: str | None = None  # a key of `metrics`, in place of the headline's
    is_baseline: bool = False

    def by(self, key: str) -> "Run":
        """This run, with another of its figures as its `score`."""
        return replace(self, scored_by=key)

    @property
    def figure(self) -> str:
        return self.scored_by or f"test/{self.headline}"

    @property
    def scale(self) -> MetricScale:
        name = self.figure.partition("/")[2]
        return self.scales.get(name) or _TO_TARGET.get(name) or MetricScale.of(name)

    @property
    def score(self) -> float | None:
        return self.metrics.get(self.figure)

    @property
    def problem(self) -> frozenset[tuple[str, Value]]:
        """The settings that, with `test_set`, decide what was asked. Null ones count as absent."""
        of_solving = keys_of_solving(str(self.settings.get("task")))
        return frozenset(
            (key, value)
            for key, value in self.settings.items()
            if key.startswith(("task.", "data.test_"))
            and key not in {*of_solving, "data.test_path"}
            and value is not None
        )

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

    def read(name: str, reader: Callable[[], T], nothing: T) -> T:
        try:
            return reader()
        except Exception as error:
            known = isinstance(error, InputError | OSError)
            problems.append(
                explain(error) if known else f"{folder.path / name} is damaged: {error}"
            )
            log.warning(problems[-1])
            return nothing

    record: dict[str, Any] = read("run.json", lambda: _checked_record(folder.record()), {})
    run.headline = record.get("headline", "")
    run.test_set = record.get("test_set")
    run.scales = record.get("scales", {})
    run.metrics = read("metrics.json", lambda: _numbers(folder.metrics()), {})
    _set_apart_failures(run)
    without_config = _settings({}, record)
    run.settings = read("config.yaml", lambda: _settings(folder.config(), record), without_config)
    run.curves = read("curves.csv", lambda: read_curves(folder.curves_file), [])
    run.by_length = read("lengths.json", lambda: _by_length(folder), {})
    run.outcomes = read("outcomes.npz", lambda: _outcomes(folder), {})
    test_length = run.settings.get(TEST_LENGTH)
    if run.score is not None and isinstance(test_length, int):
        run.by_length[test_length] = run.score
    status = record.get("status", "damaged")
    run.status = "damaged" if problems else "unfinished" if status == "running" else status
    if folder.error_file.exists():
        problems.append(
            read("error.txt", lambda: folder.error_file.read_text("utf-8", "replace"), "")
        )
    run.note = "; ".join(problem.partition("\n")[0] for problem in problems)
    return run


def _set_apart_failures(run: Run) -> None:
    """A stored cost may be over the solved tries alone. Then it is no headline."""
    if run.headline == "cost" and (run.metrics.get(SOLVED) or 1) < 1 and run.score is not None:
        run.metrics |= {run.figure + WHEN_SOLVED: run.score, run.figure: None}


def _checked_record(record: dict[str, Any]) -> dict[str, Any]:
    for key in ("headline", "status", "task", "solver", "test_set"):
        if not isinstance(record.get(key, ""), str):
            raise ValueError(f"its {key} is not text")
    scales = {name: MetricScale(**declared) for name, declared in record.get("scales", {}).items()}
    for name, scale in scales.items():
        _numbers({f"{name}'s low": scale.low, f"{name}'s high": scale.high})
    return record | {
        "scales": {name: replace(one, label=str(one.label)) for name, one in scales.items()}
    }


def _numbers(figures: dict[str, float | None]) -> dict[str, float | None]:
    for name, value in figures.items():
        if not isinstance(value, int | float | None):
            raise ValueError(f"{name} is {value!r}, not a number")
    return {
        name: value if value is None or math.isfinite(value) else None
        for name, value in figures.items()
    }


def _by_length(folder: RunFolder) -> dict[int, float]:
    scores = _numbers(read_json(folder.lengths_file))
    if not all(length.isdecimal() and int(length) for length in scores):
        raise ValueError("a key is not a length")
    return {int(length): score for length, score in scores.items() if score is not None}


def _outcomes(folder: RunFolder) -> dict[str, NDArray[np.float64]]:
    if not folder.outcomes_file.exists():
        return {}
    with np.load(folder.outcomes_file) as file:
        columns = {name: file[name].astype(float).ravel() for name in file}
    if "steps" in columns and {len(columns[name]) for name in ("steps", "solved", "seconds")} != {
        len(columns["steps"])
    }:
        raise ValueError("its columns differ in length")
    return columns


def _settings(config: Settings, record: dict[str, Any]) -> dict[str, Value]:
    settings: dict[str, Value] = {key: record[key] for key in ("task", "solver") if key in record}
    if "model" in config:
        settings["model"] = "mlp"
    for key, value in flatten(config).items():
        if key in ("objective._target_", "model._target_"):
            settings[key.partition(".")[0]] = str(value).rpartition(".")[2].lower()
        elif not key.startswith(_BOOKKEEPING) and not key.endswith("._target_"):
            settings[key] = value if isinstance(value, int | float | str | None) else str(value)
    if record.get("command") == "train":
        settings.pop("ckpt_path", None)  # a resumed run is the same run
    elif "model" not in config and config.get("ckpt_path") is None:  # no network ran
        for key in ("ckpt_path", "decoding", *keys_of_policy(str(settings.get("task")))):
            settings.pop(key, None)
    if not record.get("makes_rollouts", record.get("solver") != "beam"):
        settings.pop("decoding", None)
    if settings.get("solver.model") == settings.get("solver"):  # a language model's label
        settings.pop("solver.model", None)
    if settings.get("data.test_seed") == settings.get("seed"):
        settings.pop("data.test_seed", None)
    if settings.get("data.test_path") is not None:  # a file has its own lengths
        for key in (TEST_LENGTH, "data.test_density", "data.test_size"):
            settings.pop(key, None)
    return settings


def swept_keys(runs: list[Run]) -> list[str]:
    """The task if it varies, and every key in which two runs of one task differ."""
    varying = {"task", "solver"} & _varying(runs)
    for alike in group(runs, lambda run: run.settings.get("task")).values():
        varying |= _varying(alike)
    in_order = dict.fromkeys(key for run in runs for key in run.settings if key in varying)
    return sorted(in_order, key=lambda key: key == "seed")


def _varying(runs: list[Run]) -> set[str]:
    values = defaultdict(set)
    for run in runs:
        for key, value in run.settings.items():
            values[key].add(value)
    return {key for key in values if len(values[key]) > 1}


def group(runs: Iterable[T], by: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return dict(groups)


def order(value: Value) -> tuple[int, float, str]:
    """Numbers by size, then anything else by its text."""
    return (0, value, "") if isinstance(value, int | float) else (1, 0, str(value))
