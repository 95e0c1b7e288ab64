"""Measure the policies beside their baselines, and write the tables of docs/ as Markdown."""

import argparse
from pathlib import Path

import torch

from benchmarks.results import (
    clock,
    coloring,
    maxcut,
    objectives,
    paths,
    puzzles,
    sat,
    transfer,
    transformer,
)
from benchmarks.results.study import Study
from benchmarks.runs import new_folder
from benchmarks.speed.harness import publish
from openlm.core.memory import keep_freed_memory

PARTS = {
    "sat-small": sat.small,
    "sat-large": clock.formulas,
    "sat-files": sat.files,
    "coloring-tuning": coloring.tuning,
    "coloring": clock.graphs,
    "coloring-files": coloring.files,
    "maxcut-tuning": maxcut.tuning,
    "maxcut-files": maxcut.files,
    "maxcut-weighted": maxcut.weighted,
    "puzzles": puzzles.files,
    "transfer": transfer.matrix,
    "paths": paths.seeds,
    "paths-ablation": paths.ablation,
    "paths-scale": paths.scale,
    "objectives": objectives.curves,
    "transformer": transformer.beside_the_state,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, help="holds the public files: see docs/results.md")
    parser.add_argument("--probsat", type=Path, help="Balint and Schöning's program, for sat-large")
    parser.add_argument(
        "--policies", type=Path, nargs="+", default=[], help="more ckpts, beside the bundled"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check, not a measure")
    args = parser.parse_args()

    keep_freed_memory()
    options = {name: value for name, value in vars(args).items() if name != "only"}
    study = Study(new_folder("results"), **options)
    tables = (table for part in args.only for table in PARTS[part](study))
    publish(tables, study.folder, torch.device("cpu"))


if __name__ == "__main__":
    main()
