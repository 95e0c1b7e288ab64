"""Measure routing on one core, beside RL4CO, PyVRP and OR-Tools. It takes about two hours."""

import argparse
from pathlib import Path

import torch

from benchmarks.routes import files, training
from benchmarks.routes.study import Study
from benchmarks.runs import new_folder
from benchmarks.speed.harness import publish

PARTS = {
    "training": training.beside_pomo,
    "x": files.x_instances,
    "tour": files.tour,
    "large": files.large,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, help="holds the public files: see docs/results.md")
    parser.add_argument("--rl4co-python", type=Path, help="a Python that has rl4co installed")
    parser.add_argument("--resume", type=Path, metavar="FOLDER", help="of a run that has stopped")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check, not a measure")
    args = parser.parse_args()

    torch.set_num_threads(1)
    study = Study(args.resume or new_folder("routes"), args.data, args.quick, args.rl4co_python)
    tables = (table for part in args.only for table in PARTS[part](study))
    publish(tables, study.folder, torch.device("cpu"))


if __name__ == "__main__":
    main()
