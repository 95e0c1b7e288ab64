"""Train the policies, run every solver on one test file, and print and plot the results."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.paper import claims, plots, table
from benchmarks.paper.intervals import wilson
from benchmarks.runs import new_folder, run
from openlm import cli
from openlm.core.scale import MetricScale
from openlm.evaluation.sets import StoredSet
from openlm.problems.reading import read_records
from openlm.runs.console import print_table
from openlm.runs.folder import RunFolder, read_json
from openlm.tasks.openxor.task import OpenXOR

PAPER = ["experiment=paper"]
CURVE = ["data.curve_lengths=[512,1024,2048,4096,8192,16384,32768,131072]", "data.curve_size=1000"]
NO_POSITION = [*PAPER, "task.see_position=false"]
STREAM = ["data.train_size=null", "data.batch_size=64", "trainer.max_steps=400"]
REACHABLE = [*NO_POSITION, "task.teacher=reachable", "decoding=greedy"]

POLICIES = {
    "paper": [*PAPER, "data.curve_lengths=[512,2048,8192]", "data.curve_size=500"],
    "paper_literal": ["experiment=paper_literal"],
    "window-3": [*NO_POSITION, "task.window=3", *CURVE],
    "window-5": [*NO_POSITION, *CURVE],
    "window-8": [*NO_POSITION, "task.window=8", *CURVE],
    "reachable": REACHABLE,
    "stream": [*REACHABLE, *STREAM, "trainer.val_check_interval=100"],
    "default": CURVE,
}


def train_policies(folder: Path, extra: list[str]) -> dict[str, RunFolder]:
    """One job to a core: an update from one instance is too small for a second thread to help."""

    def train(name: str) -> RunFolder:
        return run("train", folder / "train" / name, *POLICIES[name], *extra, threads=1)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(POLICIES, pool.map(train, POLICIES), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2000, help="test instances (%(default)s)")
    parser.add_argument("--length", type=int, default=2048, help="their length (%(default)s)")
    parser.add_argument("overrides", nargs="*", help="for every training run")
    args = parser.parse_args()

    folder = new_folder("reproduce")
    test_file = folder / "test.jsonl"
    cli.main(["generate", f"--count={args.size}", f"--length={args.length}", f"-o={test_file}"])
    on_file = f"data.test_path={test_file}"
    trained = train_policies(folder, [on_file, *args.overrides])

    def evaluate(name: str, *overrides: str, policy: str | None = None) -> RunFolder:
        ckpt = [f'ckpt_path="{trained[policy].ckpt}"'] if policy else []
        return run("evaluate", folder / "evaluate" / name, on_file, *ckpt, *overrides)

    literal = evaluate("literal", "experiment=paper_literal", policy="paper_literal")
    paper = evaluate("paper", *PAPER, policy="paper")
    to_the_end = evaluate("to-the-end", *PAPER, "task.stop_at_violation=false", policy="paper")
    default = evaluate("default", policy="default")
    backtracking = evaluate("backtracking", "solver=backtracking")
    hybrid = evaluate("hybrid", *PAPER, "solver=hybrid", policy="paper")
    ours = {
        "Random": {"ours": evaluate("random", "solver=random")},
        "Greedy": {"ours": evaluate("greedy", "solver=greedy")},
        "OpenLM": {"paper_literal": literal, "paper preset": paper, "our default": default},
        "Backtracking": {"ours": backtracking},
        "Beam, unguided": {
            f"width {width}": evaluate(f"beam-{width}", "solver=beam", f"solver.width={width}")
            for width in (8, 100)
        },
        "Hybrid": {"paper preset": hybrid},
        "Exact": {"ours": evaluate("exact", "solver=exact")},
    }
    steps = {
        "paper_literal": literal,
        "+ sees the next constraint": to_the_end,
        "+ stops at a violation (= paper)": paper,
        "+ does not see position": trained["window-5"],
        "+ greedy decoding": evaluate(
            "greedy-decoding", *NO_POSITION, "decoding=greedy", policy="window-5"
        ),
        "+ teacher: reachable": trained["reachable"],
        "+ 400 fresh batches of 64": trained["stream"],
        "+ two hidden layers (= default)": default,
    }
    curves = {f"window {w}, no position": trained[f"window-{w}"] for w in (3, 5, 8)}
    curves |= {"window 5, paper preset": trained["paper"], "our default": trained["default"]}

    instances = StoredSet(OpenXOR(), read_records(OpenXOR(), test_file, for_policy=False))
    title = f"Table 3, in percent with 95% intervals: {args.size:,} instances at n={args.length}"
    print_table(table.HEADER, table.rows(ours, instances), title)
    print_ablation(steps)
    print_lengths(curves)
    counts = [
        (f"{name}: {key}", MetricScale.of(key).format(folder_of.metrics()[f"test/{key}"]))
        for name, folder_of, keys in (
            ("backtracking", backtracking, ("median_nodes", "max_nodes")),
            ("hybrid", hybrid, ("first_try_accuracy", "mean_retries", "max_retries")),
        )
        for key in keys
    ]
    print_table(("measurement", "result"), [*counts, *claims.rows()], "Other claims")
    plots.ablation(steps, folder / "ablation.png")
    plots.accuracy_against_length(curves, folder / "length.png")
    print(f"Plots: {folder / 'ablation.png'} and {folder / 'length.png'}")


def print_ablation(steps: dict[str, RunFolder]) -> None:
    rows = []
    for change, step in steps.items():
        metrics = step.metrics()
        shares = [metrics[f"test/{name}_accuracy"] for name in ("exact", "checkpoint", "target")]
        low, high = wilson(shares[0], metrics["test/instances"])
        exact, *others = (f"{100 * share:.1f}" for share in shares)
        rows.append([change, f"{exact} [{100 * low:.1f}, {100 * high:.1f}]", *others])
    print_table(("change", "exact", "checkpoint", "target"), rows, "One change at a time")


def print_lengths(curves: dict[str, RunFolder]) -> None:
    measured = {name: read_json(one.lengths_file) for name, one in curves.items()}
    lengths = sorted({length for shares in measured.values() for length in shares}, key=int)
    rows = []
    for name, shares in measured.items():
        rows.append([name, *(f"{100 * shares[n]:.1f}" if n in shares else "" for n in lengths)])
        if name.endswith("no position"):
            window = curves[name].config()["task"]["window"]
            expected = (plots.closed_form(window, int(n)) for n in lengths)
            rows.append(["  closed form", *(f"{100 * share:.1f}" for share in expected)])
    print_table(("policy", *lengths), rows, "Exact accuracy against test length")


if __name__ == "__main__":
    main()
