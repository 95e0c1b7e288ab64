"""The solvers that use no network: the paper's three baselines, and two exact ones."""

import statistics
from dataclasses import dataclass, field
from typing import Annotated

import torch

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.network import Policy, takes
from openlm.core.overrides import STEP_METHODS, overridden_after
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.networks.mlp import frozen
from openlm.rollout.loop import to_logits
from openlm.tasks.openxor.exact import solve_exactly
from openlm.tasks.openxor.instances import Answers, Instances, previous
from openlm.tasks.openxor.search import frontier_search
from openlm.tasks.openxor.transitions import running_xor


class OpenXORSolver(Solver):
    task_name = "openxor"


def logits_function(context: Context) -> Policy:
    """For a solver that asks the policy about states out of their order."""
    if takes(context.policy, "memory") or takes(context.policy, "encoding"):
        raise InputError("this solver cannot follow a network's memory: use solver=policy")
    if skipped := overridden_after(context.task, "fast_rollout", STEP_METHODS):
        raise InputError(f"this solver would skip the task's own {skipped[0]}: use solver=policy")
    network = to_logits(frozen(context.policy))
    return lambda features: network(features.flatten(0, -2)).unflatten(0, features.shape[:-1])


class Greedy(OpenXORSolver):
    """XOR while the accumulator differs from the target. Checkpoints are ignored."""

    def solve(self, context: Context, batch: Batch[Instances]) -> Answers:
        instances = batch.instances
        on_target = previous(running_xor(instances.bits)) == instances.targets[:, None]
        not_yet = on_target.cumsum(1, dtype=torch.int32) == 0
        return Answers(instances.trim(not_yet.view(torch.uint8)))


class Exact(OpenXORSolver):
    def solve(self, context: Context, batch: Batch[Instances]) -> Answers:
        solution = solve_exactly(batch.instances)
        return Answers(solution.ops, attempted=solution.satisfiable)


class Frontier(OpenXORSolver):
    def solve(self, context: Context, batch: Batch[Instances]) -> Answers:
        return frontier_search(batch.instances)


@dataclass
class Backtracking(OpenXORSolver):
    """Algorithm 3. A search that uses up `max_steps` gives up: it has shown nothing."""

    max_steps: Annotated[
        int, Setting("The nodes for one instance, before the search gives up.", low=1)
    ] = 10_000_000
    nodes: list[int] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        check_settings(self, "solver")

    def solve(self, context: Context, batch: Batch[Instances]) -> Answers:
        instances = batch.instances
        ops = torch.zeros(instances.bits.shape, dtype=torch.uint8)
        found = []
        columns = instances.positions.tolist(), instances.values.tolist()
        for row, (positions, values) in enumerate(zip(*columns, strict=True)):
            words = instances.bits[row, : positions[-1]].cpu().numpy().tobytes()
            solution, nodes = backtrack(
                words, list(zip(positions, values, strict=True)), self.max_steps
            )
            if solution is not None:
                ops[row, : len(words)] = torch.frombuffer(solution, dtype=torch.uint8)
            found.append(solution is not None)
            self.nodes.append(nodes)
            context.advance(1)
        return Answers(ops.to(instances.device), torch.tensor(found, device=instances.device))

    def summary(self) -> dict[str, float | None]:
        return {"median_nodes": statistics.median(self.nodes), "max_nodes": max(self.nodes)}


def backtrack(
    words: bytes, constraints: list[tuple[int, int]], max_steps: int
) -> tuple[bytearray | None, int]:
    """Depth-first search, NOP first: the operators, if found, and the nodes visited.

    The operators so far are the stack, so there is no recursion. Unlike the paper's listing, it
    prunes before it tests for the end, and so honours a checkpoint at n.
    """
    required: dict[int, int] = {}
    for position, value in constraints:
        required[position] = value if required.get(position, value) == value else -1
    ops = bytearray(len(words))
    length = len(words)
    position = accumulator = 0
    for nodes in range(1, max_steps + 1):
        if required.get(position, accumulator) == accumulator:
            if position == length:
                return ops, nodes
            ops[position] = 0
            position += 1
            continue
        while position and ops[position - 1]:  # undo the choices that have had both tries
            position -= 1
            accumulator ^= words[position]
        if not position:
            return None, nodes
        ops[position - 1] = 1
        accumulator ^= words[position - 1]
    return None, max_steps
