"""A run folder: what is in it, and how far the run got."""

import csv
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from openlm.core.atomic import remove_partial, write_json, write_text
from openlm.core.building import Settings
from openlm.core.errors import InputError
from openlm.runs import migrations, outputs

OUTPUTS = Path("outputs")
CKPT = Path("checkpoints/last.ckpt")
BEST_CKPT = Path("checkpoints/best.ckpt")
_RECORD, _LOCK = "run.json", ".lock"
_PACKAGES = ("openlm-operators", "torch", "lightning", "hydra-core", "torchmetrics", "wandb")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def ckpt(self) -> Path:
        return self.path / CKPT

    @property
    def best_ckpt(self) -> Path:
        return self.path / BEST_CKPT

    @property
    def outcomes_file(self) -> Path:
        return self.path / "outcomes.npz"

    @property
    def picture_file(self) -> Path:
        return self.path / "rollout.png"

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    @property
    def curves_file(self) -> Path:
        return self.path / "curves.csv"

    @property
    def lengths_file(self) -> Path:
        return self.path / "lengths.json"

    @property
    def predictions_file(self) -> Path:
        return self.path / "predictions.jsonl"

    @property
    def unfinished_file(self) -> Path:
        return self.path / "predictions.unfinished.jsonl"

    @property
    def error_file(self) -> Path:
        return self.path / "error.txt"

    @property
    def finished(self) -> bool:
        return self.record().get("status") == "finished"

    def record(self) -> dict[str, Any]:
        """The command, status, task, device and versions. Empty before a run has begun."""
        return migrations.of_run(read_json(self.path / _RECORD))

    def files_of(self, command: str | None) -> list[Path]:
        """Those that a run may write. None is a run that was refused before it began."""
        own = [self.path / _RECORD, self.config_file, self.error_file]
        if command is not None:
            own += [self.metrics_file, self.picture_file]
        if command == "train":
            own += [self.ckpt, self.best_ckpt, self.curves_file, self.lengths_file]
        if command == "evaluate":
            own += [self.predictions_file, self.unfinished_file, self.outcomes_file]
        return own

    def check_outputs(self, command: str, inputs: outputs.Inputs) -> None:
        """A file is a run's only if its record is there, or it is a ckpt that was moved here."""
        record = self.record()
        ours = [self.ckpt, self.best_ckpt] if self.ckpt.exists() else []
        if record.get("command") in ("train", "evaluate") and "versions" in record:
            ours += [
                self.path / _LOCK,
                *self.files_of(record["command"] if "task" in record else None),
            ]

        def is_ours(path: Path) -> bool:
            return path in ours or (path.name == _LOCK and not path.stat().st_size)

        files = [*self.files_of(command), self.path / _LOCK]
        outputs.check_unnamed(files, inputs, is_ours, "choose another folder for the run")

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keep other runs out. The system releases the lock of a process that dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{self.path} is in use by a run that is still going: choose another folder"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def metrics(self) -> dict[str, Any]:
        return read_json(self.metrics_file)

    def config(self) -> Settings:
        if not self.config_file.exists():
            return {}
        try:
            loaded = OmegaConf.to_container(OmegaConf.load(self.config_file))
        except Exception as error:
            raise InputError(f"{self.config_file} is damaged: {error}") from error
        if not isinstance(loaded, dict):
            raise InputError(f"{self.config_file} is damaged: it is not a mapping")
        return migrations.of_settings({str(key): value for key, value in loaded.items()})

    def begin(self, command: str, config: Settings, **facts: object) -> None:
        versions = {"python": platform.python_version(), **{p: _version(p) for p in _PACKAGES}}
        self.update(
            format=migrations.FORMAT,
            command=command,
            status="running",
            versions=versions,
            paths=[],
            **facts,
        )
        self.save_config(config)
        results = self.metrics_file, self.lengths_file, self.outcomes_file, self.unfinished_file
        for file in self.files_of(command):
            remove_partial(file)
            if file in (self.error_file, *results):
                file.unlink(missing_ok=True)

    def save_config(self, config: Settings) -> None:
        write_text(self.config_file, OmegaConf.to_yaml(config))

    def update(self, **facts: object) -> None:
        write_json(self.path / _RECORD, self.record() | facts)


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file, or an empty one if there is no file."""
    if not path.exists():
        return {}
    try:
        value = json.loads(path.read_bytes())
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if not isinstance(value, dict):
        raise InputError(f"{path} is damaged: it is not a JSON object")
    return value


def find_runs(root: Path) -> list[RunFolder]:
    runs = []
    for directory, subdirectories, files in os.walk(root):
        subdirectories.sort()
        if _RECORD in files:
            runs.append(RunFolder(Path(directory)))
    return runs


def flatten(config: Settings, prefix: str = "") -> dict[str, object]:
    """{"data": {"length": 8}} as {"data.length": 8}."""
    flat: dict[str, object] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            # A tuple comes back from config.yaml as a list, and the two must compare as equal.
            flat[f"{prefix}{key}"] = list(value) if isinstance(value, tuple) else value
    return flat


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def read_curves(path: Path) -> list[dict[str, float]]:
    """The rows of a curves file, less empty cells, and less a last row that a kill cut short."""
    if not path.exists():
        return []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:-1]
    try:
        rows = [row for row in csv.DictReader(lines) if any(row.values())]
        return [
            {key: float(text) for key, text in row.items() if text} | {"step": int(row["step"])}
            for row in rows
        ]
    except (csv.Error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
