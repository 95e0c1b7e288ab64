"""What the parts share: sizes, seeds, the public files, and running a solver."""

import io
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

import openlm
from benchmarks.speed.harness import duration
from openlm import cli
from openlm.configuration.composer import compose
from openlm.report.statistics import Estimate

TUNING_SEED, TEST_SEED = 77, 2026  # settings are chosen on the one, and reported on the other
QUIET = {"trainer.enable_progress_bar": False}


@dataclass(frozen=True)
class Study:
    folder: Path
    data: Path | None
    quick: bool
    probsat: Path | None = None
    policies: Sequence[Path] = ()

    def size(self, full: Any, tiny: Any) -> Any:
        return tiny if self.quick else full

    def policies_for(self, task: str) -> list[Path]:
        """Those of --policies that are for this task."""
        return [path for path in self.policies if openlm.load_policy(path).task.name == task]

    def solver_flags(self, name: str, **changes: object) -> list[object]:
        """What makes `openlm solve` run this solver with other settings."""
        settings = compose("evaluate", {"solver": name})["solver"] | changes
        (self.folder / "solver").mkdir(exist_ok=True)
        OmegaConf.save(settings, self.folder / f"solver/changed_{name}.yaml")
        return ["--config-dir", self.folder, f"--solver=changed_{name}"]

    def files(self, *patterns: str) -> list[Path]:
        """Public benchmark files. Without --data there are none, and a notice says so."""
        if self.data is None:
            print(f"Left out, as there is no --data: {', '.join(patterns)}", file=sys.stderr)
            return []
        found = [sorted(self.data.glob(pattern)) for pattern in patterns]
        for pattern, paths in zip(patterns, found, strict=True):
            if not paths:
                sys.exit(f"{self.data} has no {pattern}")
        return [path for paths in found for path in paths][: self.size(None, 1)]


def measure(policy: Any, instances: Any = None, **options: Any) -> dict[str, Any]:
    """`openlm.evaluate` on the CPU, with the figures under their short names."""
    options.setdefault("seed", TEST_SEED)
    options.setdefault("device", "cpu")
    figures = openlm.evaluate(policy, instances, **options)
    return {key.removeprefix("test/"): value for key, value in figures.items()}


def effort(figures: dict[str, Any], limit: int) -> list[str]:
    """The share of tries solved, the median steps, and the mean time for an instance."""
    steps = figures["median_flips"]
    return [
        f"{figures['solved_rate']:.0%}",
        f"over {limit:,}" if steps >= limit else f"{steps:,.0f}",
        duration(figures["seconds_per_instance"]),
    ]


def solve(*words: Any) -> tuple[int, str, float]:
    """`openlm solve`, in this process: its exit code, what it printed, and the seconds."""
    out = io.TextIOWrapper(io.BytesIO(), write_through=True)
    err = io.StringIO()
    started = time.perf_counter()
    with redirect_stdout(out), redirect_stderr(err):
        code = cli.main(["solve", *map(str, words), "--device=cpu"])
    if code == 2 or code > 128:
        sys.exit(err.getvalue())
    return code, out.buffer.getvalue().decode(), time.perf_counter() - started


def with_interval(values: Sequence[float], digits: int = 1) -> str:
    estimate = Estimate.of(values)
    margin = "" if estimate.margin is None else f" ± {estimate.margin:,.{digits}f}"
    return f"{estimate.mean:,.{digits}f}{margin}"
