"""OpenXOR: rollouts, generation and training."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed import peers
from benchmarks.speed.harness import Bench, Table, Timing, relative_table, require
from openlm import load_policy
from openlm.core.batch import Batch, Context
from openlm.core.observation import Examples
from openlm.evaluation.sets import GeneratedSet
from openlm.networks.mlp import MLP
from openlm.rollout.loop import rollout
from openlm.tasks.openxor import teachers
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.verifier import is_valid


def solve(context: Context, batch: Batch) -> tuple[Tensor, Tensor]:
    answers = rollout(context, batch)
    return answers.ops, context.task.verify(batch.instances, answers).solved


def _peers(bench: Bench, network: MLP, batch: Batch, position: bool) -> dict[str, Any]:
    loops: dict[str, Any] = {
        "a batched torch loop with the network": partial(
            peers.eager_loop, network, batch.instances, position
        )
    }
    if bench.device.type == "cpu" and find_spec("jax"):
        if not position:
            loops["JAX scan with the table"] = peers.jax_table_loop(network, batch.instances)
        loops["JAX scan with the network"] = peers.jax_loop(network, batch.instances, position)
    elif bench.device.type == "cpu":
        print("JAX is left out: install the 'jax' extra.\n")
    return loops


def agree(results: dict[str, Any]) -> None:
    def on_host(x: Any) -> Any:
        return x.cpu().numpy() if isinstance(x, Tensor) else np.asarray(x)

    first, *others = (r for r in results.values() if isinstance(r, tuple))
    for other in others:
        for ours, theirs in zip(map(on_host, first), map(on_host, other), strict=True):
            require(np.array_equal(ours[: len(theirs)], theirs), "operators or verdicts")


def _with_position(network: MLP, task: OpenXOR) -> MLP:
    """The same policy with a position input, whose weight is too small to change a choice."""
    wider: Any = MLP(*task.network_shape).requires_grad_(False)
    weights = network.state_dict()
    weights["embedding.weight"] = torch.nn.functional.pad(
        weights["embedding.weight"], (0, 1), value=1e-9
    )
    wider.load_state_dict(weights)
    return wider


def rollouts(bench: Bench) -> Iterator[Table]:
    rows = bench.size(1024, 8)
    length = bench.size(2048, 32)
    few = 2
    network: Any = load_policy().network.to(bench.device)
    task = OpenXOR()
    instances = GeneratedSet(task, 0, "test", length, 0.01, rows)
    batch = instances.batch(range(rows), bench.device)
    context = Context(task, network)
    singles = [instances.batch(range(row, row + 1), bench.device).instances for row in range(few)]
    positional = OpenXOR(see_position=True)
    untabulated = Context(positional, _with_position(network, positional).to(bench.device))

    def one_at_a_time() -> tuple[Tensor, ...]:
        solved = [peers.eager_loop(network, single, position=False) for single in singles]
        return tuple(map(torch.cat, zip(*solved, strict=True)))

    paper = f"one instance at a time, as the paper ({few} timed, scaled up)"
    output = torch.empty_like(batch.instances.bits)
    timings = bench.race(
        {
            "OpenLM, with the table": partial(solve, context, batch),
            **_peers(bench, network, batch, position=False),
            "OpenLM: step loop": partial(solve, replace(context, rollout="step"), batch),
            "OpenLM: scan without the table": partial(
                solve, replace(untabulated, rollout="scan"), batch
            ),
            "table, but a step loop": partial(_table_and_steps, context, batch),
            paper: one_at_a_time,
            "floor: read the bits and write the operators once": lambda: output.copy_(
                batch.instances.bits
            ),
            "generating the instances": lambda: instances.batch(range(rows), bench.device),
        },
        agree,
    )
    timings[paper] = Timing([s * rows / few for s in timings[paper].seconds], None, None)
    shape = f"{rows:,} instances at n={length:,}"
    yield relative_table(
        f"Rollout: {shape}, from instance tensors to operators and verdicts", timings
    )

    wider: Any = untabulated.policy
    contenders = {
        "OpenLM": partial(solve, untabulated, batch),
        **_peers(bench, wider, batch, position=True),
    }
    yield relative_table(
        f"Rollout of a policy that sees position: {shape}", bench.race(contenders, agree)
    )


@torch.no_grad()
def _table_and_steps(context: Context, batch: Batch) -> tuple[Tensor, Tensor]:
    """Separates what tabulating gains from what the scan gains."""
    observer = OpenXOR().observer
    instances = batch.instances
    table = context.policy(observer.table(instances.device)).argmax(-1).byte()
    codes = observer.codes(instances).T.contiguous()
    bits = instances.bits.T.contiguous()
    ops = torch.empty_like(bits)
    accumulator = torch.zeros_like(bits[0])
    for t in range(instances.width):
        torch.index_select(table, 0, codes[t].add(accumulator, alpha=len(table) // 2), out=ops[t])
        accumulator ^= bits[t] & ops[t]
    return ops.T, is_valid(instances, ops.T)


def training(bench: Bench) -> Iterator[Table]:
    task = OpenXOR()
    start = MLP(*task.network_shape).to(bench.device)
    length = bench.size(512, 32)

    def stepper(teacher: Callable[..., Examples], counted: bool, rows: int) -> Callable[[], Tensor]:
        network = copy.deepcopy(start)
        steps = count()
        adamw = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=0.01)
        stream = GeneratedSet(task, 0, "train", length, 0.01, 2**62)

        def step() -> Tensor:
            first = next(steps) * rows
            instances = stream.batch(range(first, first + rows), bench.device).instances
            loss = teacher(task.observer, instances, counted).loss(network)
            adamw.zero_grad()
            loss.backward()
            adamw.step()
            return loss.detach()

        return step

    counted, dense = "counted, the same labels", "dense teacher forcing"
    for rows in (bench.size(64, 4), bench.size(256, 8)):
        timings = bench.race(
            {
                "counted, the default teacher": stepper(teachers.reachable, True, rows),
                counted: stepper(teachers.backtracking, True, rows),
                dense: stepper(teachers.backtracking, False, rows),
            },
            lambda first: require(
                torch.isclose(first[counted], first[dense], rtol=1e-3), "the loss"
            ),
        )
        table = relative_table(
            f"A training step, generation included: {rows:,} instances at n={length}", timings
        )
        table.header.append("million states a second")
        for row, timing in zip(table.rows, timings.values(), strict=True):
            row.append(f"{rows * length / timing.median / 1e6:.3g}")
        yield table
