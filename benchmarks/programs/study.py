"""What the parts of the benchmark share: who takes part, and their saved runs and tunings."""

import io
import shutil
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.ledger import Ledger
from benchmarks.programs.contenders import CHOOSERS, SETTINGS, Run, run_command, run_ours, run_peer
from benchmarks.programs.families import Case, Family
from openlm import cli


@dataclass
class Study(Ledger):
    contenders: Sequence[str]
    families: Sequence[str]
    integral_seeds: int

    def run(self, name: str, case: Case, setting: str = "default", cores: int = 1) -> Run:
        """Each core has ten seconds. The tuned policy's `setting` is the name of its ckpt."""
        seconds = cores * self.size(10, 1)
        if name not in CHOOSERS:
            work = partial(run_peer, name, setting, case.path, seconds, case.seed, cores)
        elif cores > 1:
            work = partial(run_command, case.path, seconds, case.seed, cores)
        else:
            ckpt = self.folder / setting if name == "tuned" else None
            work = partial(run_ours, name, ckpt, case.path, seconds, case.seed)
        key = {"what": name, "setting": setting, "file": case.path.name, "seed": case.seed}
        return self.measured(key | {"seconds": seconds, "cores": cores}, work, seconds)

    def setting_for(self, name: str, family: Family) -> str:
        """A peer's better one, on the largest of the files to tune on."""
        if name == "tuned":
            return self.tuned(family)[0]
        if len(settings := SETTINGS.get(name, ("default",))) == 1:
            return settings[0]
        case = Case(max(family.to_tune, key=lambda path: path.stat().st_size), 0)
        costs = [self.run(name, case, setting)["cost"] for setting in settings]
        return settings[int(np.argmin([np.inf if cost is None else cost for cost in costs]))]

    def tuned(self, family: Family) -> tuple[str, str]:
        """The name of the ckpt, and what `openlm tune` has printed."""
        seconds = self.size(300, 0.5)
        work = partial(_tune, family, self.folder, seconds)
        return self.measured({"what": "tune", "family": family.name}, work, seconds)


def _tune(family: Family, results: Path, seconds: float) -> tuple[str, str]:
    """A policy that has won more files than it has lost is taken, even if that proves nothing."""
    (folder := results / f"to-tune-{family.name}").mkdir(exist_ok=True)
    for path in family.to_tune:
        shutil.copyfile(path, folder / path.name)
    ckpt = results / f"{family.name}.ckpt"
    with redirect_stdout(io.StringIO()) as printed:
        if cli.main(["tune", str(folder), "-o", str(ckpt), f"--time-limit={seconds}"]):
            raise SystemExit(f"openlm tune has failed on {folder}")
    unchecked = ckpt.with_suffix(".unchecked.ckpt")
    return (unchecked if unchecked.exists() else ckpt).name, printed.getvalue()
