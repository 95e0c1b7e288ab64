"""The `openlm` command. A subcommand's code is imported only when it runs, so help is instant."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from openlm.core import stop
from openlm.core.errors import InputError, explain
from openlm.runs import signals

_HYDRA_COMMANDS = {
    "train": "train a policy and test it (takes Hydra overrides, as model=mlp_128)",
    "evaluate": "run a solver over a test set (takes Hydra overrides, as data.test_path=FILE)",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="openlm", description="Train small networks to solve constraint problems."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, exits: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=exits)

    for name, summary in _HYDRA_COMMANDS.items():
        add(name, summary)

    generate = add("generate", "write satisfiable OpenXOR instances")
    generate.add_argument("--length", type=int, default=2048, help="bits each (%(default)s)")
    generate.add_argument(
        "--density", type=float, default=0.01, help="checkpoints per position (%(default)s)"
    )
    generate.add_argument("--count", type=int, default=100, help="instances (%(default)s)")
    generate.add_argument("--seed", type=int, default=0, help="as evaluate's seed (%(default)s)")
    generate.add_argument("--word-bits", type=int, default=1, help="1 to 8 (%(default)s)")
    generate.add_argument("--prompts", action="store_true", help="add a prompt to each line")
    generate.add_argument("--template", type=Path, metavar="FILE", help="your own, for --prompts")
    generate.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")

    solve = add(
        "solve",
        "solve the instances in a file or a folder, with a trained policy or another solver",
        "Exits 0 when all is solved and 1 when not. For one CNF file: 10 with a model, 20 when "
        "it is refuted, and else 0. For one .wcnf, .opb or .wbo file: 10 with a "
        "solution, 30 if it is optimal, 20 if there is none, and else 0. Bad input exits 2.",
    )
    solve.add_argument("file", type=Path, metavar="FILE", help="- is standard input")
    solve.add_argument("--task", help="a name, or a class as mine.Task; by default the file tells")
    solve.add_argument(
        "--solver", help="a name, or a class as mine.Solver (policy; beam for a puzzle or --width)"
    )
    solve.add_argument(
        "--config-dir", type=Path, metavar="DIR", help="with your own solver/NAME.yaml"
    )
    solve.add_argument("--ckpt", help="a path, latest, best or bundled (the default)")
    solve.add_argument("--seed", type=int, help="of a search (0)")
    solve.add_argument(
        "--max-flips",
        type=int,
        metavar="N",
        help="for each search; for routes, the parts to repair",
    )
    solve.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="60 for a CNF formula and 10 for other searches, unless --max-flips is given. "
        "A beam without --width widens until the time is up",
    )
    solve.add_argument("--start", type=Path, metavar="FILE", help="a .sol file to improve")
    solve.add_argument(
        "--max-changes", type=int, metavar="K", help="of the whole variables of that start"
    )
    solve.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="for routes or a program: a .sol file",
    )
    solve.add_argument("--width", type=int, metavar="N", help="of a beam (1024)")
    solve.add_argument(
        "--puzzle",
        help="tiles8, tiles15, tiles24, cube2, cube3 or a JSON file; else the file tells",
    )
    solve.add_argument("--goal", metavar="TILES", help='of a tile puzzle, such as "1 2 ... 15 0"')
    solve.add_argument("--colors", type=int, metavar="K", help="by default, the fewest found")
    solve.add_argument("--source", help="the vertex that shortest paths start from (the first)")
    solve.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (%(default)s)")
    solve.add_argument(
        "--picture", type=Path, metavar="FILE", help="of the answer: PNG, PDF or SVG"
    )

    tune = add(
        "tune",
        "tune a policy on your own instances, and keep it if it is better on held-out ones",
        "Exits 0 once it has written the tuned policy or the starting one, and 2 on bad input.",
    )
    tune.add_argument("file", type=Path, metavar="FOLDER", help="or an archive")
    tune.add_argument("-o", "--output", type=Path, required=True, metavar="CKPT", help="to write")
    tune.add_argument(
        "--time-limit", type=float, default=300, metavar="SECONDS", help="in all (%(default)s)"
    )
    tune.add_argument("--task", help="a name, or a class as mine.Task; by default the files tell")
    tune.add_argument(
        "--ckpt", help="the policy to start from; by default, the one that solve uses"
    )
    tune.add_argument("--seed", type=int, help="(0)")
    tune.add_argument("--colors", type=int, metavar="K", help="by default, the fewest soon found")

    for command in (solve, tune):
        command.add_argument(
            "--chooser",
            help="of a program's operators: network, bandit, uniform, or none for the local "
            "search alone (network)",
        )
        graphs = command.add_argument_group("how to read a graph, where its file does not say")
        graphs.add_argument(
            "--format",
            help="col, gr, gset, metis, mtx, gml, graphml; for a list of edges, csv, tsv, "
            "semicolons, spaces or edges",
        )
        graphs.add_argument(
            "--columns",
            metavar="LIST",
            help="each column's role, as from,to,-,weight; or the heading's names of those to use",
        )
        graphs.add_argument("--directed", action=argparse.BooleanOptionalAction)
        graphs.add_argument(
            "--weight-from", metavar="NAME", help="a column or an edge attribute, or none"
        )
        graphs.add_argument(
            "--repeats", choices=("sum", "once"), help="for Max-Cut: of an edge listed again"
        )
        graphs.add_argument(
            "--ignore-loops",
            action="store_true",
            default=None,
            help="for Max-Cut: weights on the diagonal are self-loops, and not a QUBO's",
        )

    verify = add(
        "verify",
        "check answers to OpenXOR instances, or an answer to a program or to a .vrp or .tsp file",
        "Exits 0 when all are valid, 1 when some are not, and 2 on bad input.",
    )
    verify.add_argument("instances", type=Path, metavar="INSTANCES")
    verify.add_argument("answers", type=Path, metavar="ANSWERS", help="JSON lines, or a .sol file")
    verify.add_argument("--json", action="store_true", help="print a line for every instance")

    certify = add(
        "certify",
        "prove that a policy solves every satisfiable OpenXOR instance, or find one that it fails",
        "Exits 0 when proved, 1 with a counterexample, and 2 on bad input.",
    )
    certify.add_argument("ckpt", metavar="CKPT", help="a path, latest, best or bundled")
    certify.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="for the counterexample (default: stdout)"
    )

    for command in (solve, tune, certify):
        command.add_argument(
            "--import",
            dest="imports",
            action="append",
            default=[],
            metavar="MODULE",
            help="that defines the ckpt's network or task",
        )

    report = add("report", "tabulate and plot a folder of runs, as results.csv and report.html")
    report.add_argument("folder", type=Path, metavar="DIR")
    report.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="default: the runs' folder"
    )
    report.add_argument(
        "--baseline", metavar="RUN", help="an evaluation's name, folder or solver, to give gaps to"
    )
    report.add_argument(
        "--figures", nargs="+", choices=("pdf", "svg", "png"), default=[], help="also as files"
    )

    dashboard = add("dashboard", "create the W&B dashboard of a project")
    dashboard.add_argument("--entity", required=True, help="your W&B user or team")
    dashboard.add_argument("--project", default="openlm", help="(%(default)s)")
    dashboard.add_argument("--dry-run", action="store_true", help="list its panels; send nothing")
    return parser


def _dispatch(argv: list[str]) -> int:
    if argv and argv[0] in _HYDRA_COMMANDS:
        from openlm.commands import hydra_app

        return hydra_app.main(argv[0], argv[1:])
    if "--columns" in argv[:-1]:  # argparse would take a list that starts with - for a flag
        at = argv.index("--columns")
        argv[at : at + 2] = [f"--columns={argv[at + 1]}"]
    args = _parser().parse_args(argv)
    if args.command == "solve":  # collecting among the libraries' objects is a sixth of a small job
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    from openlm.runs.console import showing_notices

    with showing_notices():
        return int(importlib.import_module(f"openlm.commands.{args.command}").main(args))


def main(argv: Sequence[str] | None = None) -> int:
    signals.install()
    try:
        code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except stop.Stopped as stopped:
        print("Stopped.", file=sys.stderr)
        return stopped.exit_code
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return 2
    finally:
        if stop.state.signum:  # one more SIGTERM, as from another rank, must not disturb the exit
            stop.state.deferred = True
    return code
