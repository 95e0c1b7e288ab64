"""Sweeps: naming jobs by what varies, sharing out GPUs, and counting how the jobs ended.

Jobs may run in other processes or on other machines, so they report through files in a ledger
folder that lasts as long as the sweep's command.
"""

import hashlib
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import OmegaConfBaseException

from openlm.commands.config import override_key
from openlm.core.atomic import write_json
from openlm.core.errors import InputError
from openlm.runs import outputs, signals
from openlm.runs.folder import read_json

_LONGEST_NAME = 160


@dataclass
class Sweep:
    """Filled in by `SweepStart`, then pickled to the jobs. Empty for a single run."""

    path: Path | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(4))
    varied: list[str] = field(default_factory=list)
    shared_gpus: int = 0

    @property
    def ledger(self) -> Path:
        if self.path is None:
            raise RuntimeError("no sweep has started")
        return self.path / f".sweep-{self.token}"

    @property
    def relay(self) -> Path:
        return self.ledger / "stop"

    def job_name(self, overrides: Sequence[str]) -> str:
        """As model-mlp_32_seed-1: it parses unquoted in an override, and is the same on a rerun."""
        values = {override_key(text): text.partition("=")[2] for text in overrides}
        name = "_".join(f"{key}-{values[key]}" for key in self.varied if key in values) or "run"
        safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:_LONGEST_NAME]
        return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def report(self, number: int, name: str, status: str, message: str = "") -> None:
        outcome = {"number": number, "name": name, "status": status, "message": message}
        write_json(self.ledger / f"{number}.json", outcome)

    def close(self) -> list[dict[str, str]]:
        """Every job's last report, in order."""
        outcomes = [read_json(file) for file in self.ledger.glob("*.json")]
        shutil.rmtree(self.ledger, ignore_errors=True)
        return sorted(outcomes, key=lambda outcome: outcome["number"])

    @contextmanager
    def gpu(self) -> Iterator[int | None]:
        """The number of a GPU that no other job holds, when local jobs share several."""
        if self.shared_gpus < 2:
            yield None
            return
        import fcntl

        while True:
            for number in range(self.shared_gpus):
                with (self.ledger / f"gpu-{number}").open("w") as lock:
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        continue
                    yield number
                    return
            time.sleep(0.5)


def _direction(config: DictConfig) -> str | None:
    """That of the task's headline metric, if the metric declares one."""
    from openlm.core.building import build
    from openlm.core.defaults import metrics_of
    from openlm.core.task import Task

    try:
        task: Task = build(
            Task, {"task": OmegaConf.to_container(config.task, resolve=True)}, "task"
        )
    except (InputError, OmegaConfBaseException):
        return None  # each job says what is wrong
    metric = metrics_of(task)[task.headline]
    if metric.higher_is_better is False:
        return "minimize"
    return "maximize" if getattr(metric, "label", None) or getattr(metric, "bounds", None) else None


class Refused(BaseException):
    """It carries an error past Hydra, which would turn a callback's exception into a warning."""


def _check_outputs(folder: Path, optimises: bool) -> None:
    """Hydra and its sweepers write these."""
    beginnings = {"multirun.yaml": b"hydra:", "optimization_results.yaml": b"name: "}
    files = [folder / name for name in beginnings][: 1 + optimises]

    def is_hydras(file: Path) -> bool:
        return file.read_bytes().startswith(beginnings[file.name])

    try:
        outputs.check_unnamed(files, (), is_hydras, "choose another folder for the sweep")
    except InputError as error:
        raise Refused(error) from None


class SweepStart(Callback):
    """The Hydra callback that conf/common.yaml names. Hydra builds it, so `sweep` is shared."""

    sweep: ClassVar[Sweep] = Sweep()

    def on_multirun_start(self, config: DictConfig, **kwargs: object) -> None:
        sweep = self.sweep
        hydra = config.hydra
        searched = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
        overrides = OverridesParser.create().parse_overrides([*searched, *hydra.overrides.task])
        varies = {one.key_or_group: one.is_sweep_override() for one in overrides}
        sweep.varied = [key for key in varies if varies[key]]
        _check_outputs(Path(hydra.sweep.dir), "direction" in hydra.sweeper)
        sweep.path = Path(hydra.sweep.dir).absolute()
        sweep.ledger.mkdir(parents=True)
        signals.relay_through(sweep.relay)
        if "direction" in hydra.sweeper and "hydra.sweeper.direction" not in map(
            override_key, hydra.overrides.hydra
        ):
            with read_write(hydra):
                hydra.sweeper.direction = _direction(config) or hydra.sweeper.direction
        if "joblib" in hydra.launcher._target_ and config.trainer.accelerator != "cpu":
            import torch

            sweep.shared_gpus = torch.cuda.device_count()
            if sweep.shared_gpus > 1 and hydra.launcher.n_jobs == -1:
                with read_write(hydra):
                    hydra.launcher.n_jobs = sweep.shared_gpus
