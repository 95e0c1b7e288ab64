"""Everything that answering instances with a solver or a network needs, apart from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, cast

import torch

from openlm.beam.solver import BeamSearch
from openlm.core.abilities import FileFormat, OwnBeam
from openlm.core.anytime import Answer, Anytime, Prepared
from openlm.core.batch import Batch, Context
from openlm.core.budget import Budget
from openlm.core.building import build
from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.noise import Noise
from openlm.core.overrides import is_overridden
from openlm.core.problem import Problem, Record, with_fields
from openlm.core.result import Result
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.core.trees import map_tensors
from openlm.evaluation.driver import Evaluation
from openlm.evaluation.sets import InstanceSet, StoredSet
from openlm.rollout import PolicySolver
from openlm.runs import ckpt, finding
from openlm.search.batch import SearchBatch
from openlm.search.policy_table import plain_network
from openlm.search.weights import Tabulating


class _Collated(NamedTuple):
    """A batch of one instance, of a task that may have no file format."""

    instances: object


@dataclass(frozen=True)
class Setup:
    """It answers sets in batches, and it is the `Runner` of a budget for any task and solver."""

    task: Task
    solver: Solver
    network: Network | None  # on `device`; None if the solver runs none
    device: torch.device
    sample: bool  # whether the policy's operators are sampled, or else chosen greedily
    rollout: str = "auto"
    bf16: bool = False
    seed: int = 0  # of the attempts within a budget
    # The bundled ckpt that the network is from. Each instance then gets the one that suits it.
    bundled: Path | None = None

    def evaluation(self, scored: bool = True) -> Evaluation:
        return Evaluation(self.context, self.solver, self.device, scored)

    @property
    def context(self) -> Context:
        return Context(self.task, self.network, self.sample, self.rollout)

    def results(self, evaluation: Evaluation, instances: InstanceSet) -> Iterator[Result]:
        """Solve a set in batches, each of instances that get the same policy."""
        runs = [(self.bundled, range(len(instances)))]
        has_choice = is_overridden(type(self.task), Problem, "bundled_ckpt_for")
        if self.bundled and has_choice and isinstance(instances, StoredSet):
            paths = [finding.bundled_for(self.task, one) for one in instances.records()]
            groups = [(x, list(rows)) for x, rows in groupby(runs[0][1], paths.__getitem__)]
            runs = [(path, range(rows[0], rows[-1] + 1)) for path, rows in groups]
        for path, numbers in runs:
            own = self.with_bundled(path)
            evaluation.context = replace(evaluation.context, task=own.task, network=own.network)
            with self.precision():
                yield from evaluation.run(instances, numbers)

    def with_bundled(self, path: Path | None) -> "Setup":
        if path is None or path == self.bundled:
            return self
        trained = ckpt.load(path)
        seen_by_policy = {field: getattr(trained.task, field) for field in self.task.policy_fields}
        task = with_fields(self.task, **seen_by_policy)
        return replace(self, task=task, network=trained.network.to(self.device), bundled=path)

    def precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16, cache_enabled=False)

    # Within a budget.

    @property
    def makes_steps(self) -> bool:
        return self.solver.takes_search_steps

    def for_instance(self, record: Record) -> "Setup":
        own = self.with_bundled(self.bundled and finding.bundled_for(self.task, record))
        network = plain_network(own.network) if own.network is not None else None
        if (
            network is not None
            and type(own.solver) is PolicySolver
            and isinstance(own.task, Tabulating)
        ):
            own.task.kernel_weights(network, own.device)  # its table is kept for the attempts
        return own

    def prepare(self, task: Problem, record: Record, budget: Budget) -> Prepared:
        if isinstance(record.data, _Collated):
            instances = map_tensors(lambda x: x.to(self.device), record.data.instances)
        else:
            instances = cast(FileFormat, task).collate([record], self.device)
        if isinstance(instances, SearchBatch):
            instances = replace(instances, budget=budget)
        return Prepared(record, budget, instances)

    def attempt(self, task: Problem, prepared: Prepared, number: int = 0) -> Answer:
        record = prepared.record
        noise = Noise.of(self.seed, "solve", torch.tensor([number], device=self.device))
        evaluation = replace(self, task=cast(Task, task)).evaluation(scored=False)
        evaluation.context = replace(evaluation.context, budget=prepared.budget)
        with self.precision():
            result = evaluation.solve_batch(Batch(prepared.encoded, noise, [record.id]))
        if isinstance(task, Anytime):
            answer = task.best_answer(record, result)
        else:
            solved = bool(result.verdicts.solved.any())
            answer = Answer(next(result.lines()), solved, record, result=result)
        steps = answer.steps if self.makes_steps else ()
        return replace(answer, steps=steps, seconds=result.seconds, solver=self.solver.label)


def records_in(instances: InstanceSet) -> Iterator[Record]:
    """A set's instances one by one. Generated ones are as if they had been read."""
    if isinstance(instances, StoredSet):
        yield from instances.records()
        return
    for batch in instances.batches():
        for row, name in enumerate(batch.ids):
            alone = instances.task.select(batch.instances, torch.tensor([row]))
            data = alone.sources_by_row()[0] if isinstance(alone, SearchBatch) else _Collated(alone)
            yield Record(name, 1, data)


def solver_for(kind: type[Task], solver: Solver) -> Solver:
    """A task may have a beam of its own, which `solver=beam` then stands for, as OpenXOR has."""
    if type(solver) is not BeamSearch or not issubclass(kind, OwnBeam):
        return solver
    if (solver.time_limit, solver.rank, solver.value_weight) != (None, "auto", None):
        raise InputError(f"on task={kind.name}, a beam has only solver.width and solver.guided")
    given = {key: x for key in ("width", "guided") if (x := getattr(solver, key)) is not None}
    return build(Solver, {"solver": {"_target_": kind.own_beam_class, **given}}, "solver")
