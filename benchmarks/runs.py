"""Running the project's own commands, as a user would, for a measurement."""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from openlm.runs.folder import OUTPUTS, RunFolder


def new_folder(name: str) -> Path:
    folder = OUTPUTS / name / datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")
    folder.mkdir(parents=True)
    return folder


def run(command: str, folder: Path, *overrides: str, threads: int | None = None) -> RunFolder:
    sys.stderr.write(f"{command}.py {' '.join(overrides)}\n")
    words = [sys.executable, "-m", "openlm", command, *overrides]
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    done = subprocess.run(
        [*words, "logger=csv", f'hydra.run.dir="{folder}"'],
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed in {folder}:\n{done.stderr}")
    return RunFolder(folder)
