"""Measure mixed-integer programs beside four other solvers. It takes about four hours.

Several of these may share one folder, each with a core and with other contenders or families.
"""

import argparse
from pathlib import Path

import torch

from benchmarks.programs import large, tables
from benchmarks.programs.contenders import CHOOSERS, SETTINGS
from benchmarks.programs.families import GENERATED, PUBLIC
from benchmarks.programs.study import Study
from benchmarks.runs import new_folder
from benchmarks.speed.harness import publish

PARTS = {
    "families": tables.families,
    "defaults": tables.defaults,
    "integrals": tables.integrals,
    "large": large.large,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {"only": [*PARTS], "contenders": [*CHOOSERS, *SETTINGS]}
    for flag, names in (choices | {"families": [*PUBLIC, *GENERATED]}).items():
        parser.add_argument(f"--{flag}", nargs="+", choices=names, default=names)
    parser.add_argument("--integral-seeds", type=int, default=3, help="each takes ten minutes")
    parser.add_argument("--data", type=Path, help="holds the public files: see docs/results.md")
    parser.add_argument("--resume", type=Path, metavar="FOLDER", help="of a run that has stopped")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check, not a measure")
    args = parser.parse_args()

    torch.set_num_threads(1)
    folder = args.resume or new_folder("programs")
    study = Study(
        folder, args.data, args.quick, args.contenders, args.families, args.integral_seeds
    )
    made = (table for part in args.only for table in PARTS[part](study))
    publish(made, folder, torch.device("cpu"))


if __name__ == "__main__":
    main()
