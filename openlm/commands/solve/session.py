"""What every kind of `openlm solve` shares: its flags, its solver and its policy."""

import dataclasses
import logging
import math
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from openlm.configuration.composer import compose, options
from openlm.core import clock, stop
from openlm.core.abilities import Picture, Record, implements
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.building import build, locate
from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.noise import Noise
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.evaluation.driver import Evaluation, Result
from openlm.files.atomic import json_line, replacing
from openlm.rollout import PolicySolver
from openlm.runs import ckpt, devices, reuse
from openlm.search import SearchTask

log = logging.getLogger(__name__)

# Run lengths vary widely, so a few searches side by side find a solution sooner than one long one.
# The number is fixed, so that the result follows from the seed on any machine.
SEARCHES = 4
_TASK_FLAGS = ("max_flips", "time_limit", "colors", "source")
_PICTURES = ("png", "pdf", "svg", "jpg", "jpeg")


class Session:
    task: Any
    solver: Solver

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.started = clock.now()
        self.seed = 0 if args.seed is None else args.seed
        check_int("--seed", self.seed, 0, 2**256)
        if args.time_limit is not None:
            check_number("--time-limit", args.time_limit, 0)
        if args.max_flips is not None:
            check_int("--max-flips", args.max_flips, 0, 2**36 - 1)
        for module in args.imports:
            locate(module)
        self.device = devices.parse_device("cpu" if args.device == "auto" else args.device)
        self.deadline = math.inf
        self.network: Any = None
        self.damaged: list[str] = []  # the files of a folder that could not be read
        self._drawn = args.picture is None
        if args.picture is not None:
            check_choice("the suffix of --picture", _format(args.picture), _PICTURES)

    def choose(self, kind: type[Task], flags: Collection[str], **fields: Any) -> None:
        """Build the task, the solver and its policy. `flags` are those that the task takes."""
        args = self.args
        for flag in _TASK_FLAGS:
            if getattr(args, flag) is not None and flag not in flags:
                typed = f"--{flag.replace('_', '-')}"
                raise InputError(f"{typed} is not for task={kind.name}, which {args.file} is for")
        fields |= {
            flag: getattr(args, flag)
            for flag in ("colors", "source")
            if getattr(args, flag) is not None
        }
        self.solver = _solver(args.solver)
        # A few searches, and the solvers without a network, would give a GPU no work.
        if args.device == "auto" and self.solver.uses_policy and not issubclass(kind, SearchTask):
            self.device = devices.parse_device("auto")
        if self.solver.uses_policy:
            self.load(ckpt.locate(args.ckpt or "bundled", kind.name), kind, **fields)
        else:
            self.task = kind(**fields)
            if args.ckpt is not None:
                log.warning("--ckpt changes nothing here: --solver %s runs no network", args.solver)
        self.solver.check(self.task)
        if args.max_flips is not None and not self.solver.takes_search_steps:
            log.warning("--max-flips changes nothing here: --solver %s makes no flips", args.solver)
        if args.seed is not None and self.solver.uses_policy and not self.task.samples_by_default:
            log.warning("--seed changes nothing here: the policy is greedy")

    def load(self, path: Path, kind: Any, **fields: Any) -> None:
        """Use this ckpt's policy, and the task as it was trained but for `fields`."""
        trained: Any = ckpt.load(path)
        self.network = trained.network.to(self.device)
        if type(trained.task) is kind:
            self.task = dataclasses.replace(trained.task, **fields) if fields else trained.task
        else:
            self.task = reuse.as_trained(kind(**fields), trained.task)

    def evaluation(self, task: Any) -> Evaluation:
        context = Context(task, self.network, task.samples_by_default)
        return Evaluation(context, self.solver, self.device, scored=False)

    @contextmanager
    def limited(self, default_seconds: float) -> Iterator[None]:
        """A signal or the time limit ends a search with its best, and any other work at once."""
        seconds = self.args.time_limit
        if seconds is None:
            seconds = default_seconds if self.args.max_flips is None else math.inf
        self.deadline = self.started + seconds
        try:
            with (
                Budget(seconds, started=self.started).enforced(),
                stop.deferring(),
                stop.interruptible(),
            ):
                yield
        except (stop.OutOfTime, stop.Stopped):
            return  # the caller prints what it has, and then heeds any signal

    @property
    def over(self) -> bool:
        return clock.now() >= self.deadline or bool(stop.requested())

    def search(self, task: Any, record: Record, turn: int = 0) -> Result:
        """The task's tries race on one instance, until one solves it or the time is up."""
        problems = dataclasses.replace(
            task.collate([record], self.device),
            budget=Budget(self.deadline - self.started, started=self.started),
        )
        noise = Noise.of(self.seed, "solve", torch.tensor([turn], device=self.device))
        return self.evaluation(task).add(Batch(problems, noise, [record.id]))

    def each_graph(
        self, records: Iterator[Record], default_seconds: float, searches: Any
    ) -> Iterator[tuple[Record, Result | None]]:
        """Each instance with the last of `searches(self, record)`. Each has the whole limit."""
        first = True
        while not stop.requested():
            record, found, ended = None, None, False
            with self.limited(default_seconds):
                ended = (record := next(records, None)) is None
                for result in () if ended else searches(self, record):
                    found = result
            if record is None:
                if first and not ended:
                    yield Record(str(self.args.file), 0, None), None
                return
            yield record, found
            if found is not None:
                self.draw(found)
            first = False
            self.started = clock.now()

    def print_line(self, line: dict[str, Any]) -> None:
        sys.stdout.buffer.write(json_line(line))
        sys.stdout.flush()

    def draw(self, solved: Result) -> None:
        if self._drawn:
            return
        self._drawn = True
        task = solved.task
        path = self.args.picture
        figure = (
            task.draw(solved.batch.instances, solved.answers)
            if implements(type(task), Picture, "draw")
            else None
        )
        if figure is None:
            log.warning(
                "--picture changes nothing here: this instance is too large, or has no picture"
            )
            return
        with replacing(path) as file:
            figure.savefig(file, format=_format(path))
        log.info("%s shows %s", path, solved.batch.ids[0])


def _format(picture: Path) -> str:
    return picture.suffix[1:].lower() or "png"


def _solver(name: str) -> Solver:
    if name == "policy":
        return PolicySolver()
    if "." in name:
        return build(Solver, {"solver": {"_target_": name}}, "solver")
    check_choice("--solver", name, options("solver"))
    return build(Solver, compose("evaluate", {"solver": name}), "solver")
