"""Run the speed benchmarks, and write their tables as Markdown."""

import argparse
import platform
from pathlib import Path

import torch

from benchmarks.runs import new_folder
from benchmarks.speed import graphs, openxor, sat, scale
from benchmarks.speed.harness import Bench
from openlm.runs import devices

PARTS = {
    "rollout": openxor.rollouts,
    "training": openxor.training,
    "sat": sat.searches,
    "graphs": graphs.searches,
    "growth": scale.growth,
    "files": scale.files,
    "commands": scale.commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--satlib", type=Path, help="a folder with uf100-430 and uf250-1065")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check, not a measure")
    args = parser.parse_args()

    devices.keep_freed_memory()  # as train, evaluate and solve do; the peers gain by it too
    bench = Bench(devices.single_device(args.device), args.repeats, args.quick, args.satlib)
    results = new_folder("bench") / "results.md"
    machine = f"{devices.describe(bench.device)}, {platform.machine()}, torch {torch.__version__}\n"
    with results.open("w") as file:
        print(machine, file=file)
        print(machine)
        for part in args.only:
            for table in PARTS[part](bench):
                print(table.markdown(), file=file, flush=True)
                print(table.markdown(), flush=True)
    print(f"Written to {results}")


if __name__ == "__main__":
    main()
