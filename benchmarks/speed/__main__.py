"""Run the speed benchmarks, and write their tables as Markdown."""

import argparse
from itertools import chain
from pathlib import Path

from benchmarks.runs import new_folder
from benchmarks.speed import checkouts, graphs, openxor, sat, scale
from benchmarks.speed.harness import Bench, publish
from openlm.core.memory import keep_freed_memory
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
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also time another OpenLM")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check, not a measure")
    args = parser.parse_args()

    keep_freed_memory()  # as train, evaluate and solve do; the peers gain by it too
    bench = Bench(devices.single_device(args.device), args.repeats, args.quick)
    tables = (table for part in args.only for table in PARTS[part](bench))
    compared = () if args.beside is None else checkouts.beside(bench, args.beside)
    publish(chain(tables, compared), new_folder("bench"), bench.device)


if __name__ == "__main__":
    main()
