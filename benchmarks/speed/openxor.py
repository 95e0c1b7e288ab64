"""OpenXOR: rollouts, generation and training."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

import openlm
from benchmarks.speed import peers
from benchmarks.speed.harness import Bench, Table, Timing, duration, relative_table, require
from openlm.networks.mlp import MLP
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.folder import read_curves
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.task import OpenXOR


def solve(policy: TrainedPolicy, instances: Instances) -> tuple[Tensor, Tensor]:
    ops = openlm.solve(instances, policy)
    return ops, openlm.verify(instances, ops)


def _peers(bench: Bench, network: MLP, instances: Instances, position: bool) -> dict[str, Any]:
    loops: dict[str, Any] = {
        "a batched torch loop with the network": partial(
            peers.eager_loop, network, instances, position
        )
    }
    if bench.device.type == "cpu" and find_spec("jax"):
        if not position:
            loops["JAX scan with the table"] = peers.jax_table_loop(network, instances)
        loops["JAX scan with the network"] = peers.jax_loop(network, instances, position)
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
    policy = openlm.load_policy()
    network: Any = policy.network.to(bench.device)
    generate = partial(openlm.generate, length, count=rows, device=bench.device)
    instances = generate()
    singles = [instances[torch.tensor([row], device=bench.device)] for row in range(few)]

    def one_at_a_time() -> tuple[Tensor, ...]:
        solved = [peers.eager_loop(network, single, position=False) for single in singles]
        return tuple(map(torch.cat, zip(*solved, strict=True)))

    paper = f"one instance at a time, as the paper ({few} timed, scaled up)"
    by_steps: Any = {"device": bench.device, "settings": {"rollout": "step"}}
    timings = bench.race(
        {
            "openlm.solve and openlm.verify": partial(solve, policy, instances),
            **_peers(bench, network, instances, position=False),
            "openlm.evaluate with rollout=step": partial(
                openlm.evaluate, policy, instances, **by_steps
            ),
            paper: one_at_a_time,
            "floor: read the bits and write the operators once": partial(
                torch.empty_like(instances.bits).copy_, instances.bits
            ),
            "openlm.generate": generate,
        },
        agree,
    )
    timings[paper] = Timing([s * rows / few for s in timings[paper].seconds], None, None)
    shape = f"{rows:,} instances at n={length:,}"
    yield relative_table(
        f"Rollout: {shape}, from instance tensors to operators and verdicts", timings
    )

    positional = OpenXOR(see_position=True)
    wider = _with_position(network, positional).to(bench.device)
    contenders = {
        "openlm.solve and openlm.verify": partial(
            solve, TrainedPolicy(positional, wider), instances
        ),
        **_peers(bench, wider, instances, position=True),
    }
    yield relative_table(
        f"Rollout of a policy that sees position: {shape}", bench.race(contenders, agree)
    )


def training(bench: Bench) -> Iterator[Table]:
    length = bench.size(512, 32)
    header = ["policy", "batch", "a step", "million states a second"]
    table = Table(f"openlm.train at n={length}, with generating and Lightning's loop", header)
    # A policy that sees its position has no table, so its labels cannot be counted.
    for name, sees_position, interval in (("with a table", False, 100), ("without", True, 10)):
        for rows in (bench.size(64, 4), bench.size(256, 8)):
            settings = {
                "task.see_position": sees_position,
                "trainer.enable_progress_bar": False,
                "trainer.log_every_n_steps": bench.size(interval, 1),
                "trainer.limit_val_batches": 0,
                "data.curve_lengths": [],
                "data.test_size": 1,
                "data.test_length": length,
            }
            size: Any = {"length": length, "batch_size": rows, "steps": bench.size(5 * interval, 2)}
            with tempfile.TemporaryDirectory() as folder:
                openlm.train(
                    "openxor", device=bench.device, folder=folder, settings=settings, **size
                )
                curves = read_curves(Path(folder, "curves.csv"))
            rate = median(row["train/instances_per_second"] for row in curves[1:])
            table.rows.append(
                [name, str(rows), duration(rows / rate), f"{rate * length / 1e6:.3g}"]
            )
    yield table
