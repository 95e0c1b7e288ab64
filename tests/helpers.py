import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from hypothesis import strategies as st

from openlm.core.network import build_network
from openlm.core.noise import Noise
from openlm.evaluation.sets import CPU
from openlm.networks.mlp import MLP
from openlm.tasks.openxor import files
from tests.forking import Forked

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared/data"  # public benchmark files, which are no part of the project
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the benchmark files are not here")
FIGURE_1 = {"id": "example", "bits": "0111101", "target": 1, "checkpoints": [[4, 1]]}
FIGURE_1_OPS = "XOR XOR NOP NOP XOR NOP XOR"

SMALL_TEST = ["data.test_size=16", "data.test_length=64", "data.test_density=0.1"]
SMALL = [
    *SMALL_TEST,
    "data.length=64",
    "data.batch_size=8",
    "data.val_size=8",
    "data.curve_lengths=[]",
    "trainer.max_steps=20",
    "trainer.val_check_interval=10",
]
QUICK = [*SMALL, "logger=csv"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def ok(self):
        assert self.code == 0, self.err
        return self

    def refused(self, *parts):
        assert self.code == 2, self
        assert "Traceback" not in self.err
        assert "Error executing job" not in self.err
        message = self.err[self.err.index("error: ") :]
        for part in parts:
            assert part in message, message


def spawn(folder, *arguments, env=None, fresh=False):
    """Python in a process group of its own, with its output in files.

    Unless `fresh`, it starts with the slow libraries already imported.
    """
    if not fresh:
        return Forked(folder, list(map(str, arguments)), os.environ | (env or {}))
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        command = [sys.executable, *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.Popen(
            command, cwd=folder, stdout=out, stderr=err, env=environment, start_new_session=True
        )


def finish(process, folder, timeout=240):
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    return Result(code, (folder / "stdout").read_text(), (folder / "stderr").read_text())


def python(folder, *arguments, **options):
    return finish(spawn(folder, *arguments, **options), folder)


def wait_for(condition, process, timeout=180):
    deadline = time.monotonic() + timeout
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise AssertionError(f"gave up waiting; the process ended with {process.wait()}")
        time.sleep(0.01)


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, *objects):
    Path(path).write_text("".join(json.dumps(one) + "\n" for one in objects))
    return path


def weights(folder):
    return torch.load(Path(folder) / "checkpoints/last.ckpt", weights_only=True)["state_dict"]


def same_weights(one, other):
    one, other = weights(one), weights(other)
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def batch_of(*lines):
    return files.collate([files.parse_instance(line, n) for n, line in enumerate(lines)], CPU)


def noise_for(rows, seed=0, device=CPU):
    return Noise.of(seed, "tests", torch.arange(rows, device=device))


def assert_same_loss_and_gradient(network, loss, expected):
    torch.testing.assert_close(loss, expected, atol=1e-4, rtol=1e-4)
    weights = list(network.parameters())
    gradients = (
        torch.autograd.grad(x, weights, retain_graph=True, materialize_grads=True)
        for x in (loss, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def lively_network(task, seed=0, depth=2):
    """Untrained, but with choices that depend strongly on the observation."""
    network = build_network(
        MLP, task.network_shape, {"hidden_dim": 24, "depth": depth, "embedding_dim": 8}, seed
    )
    with torch.no_grad():
        for name, weight in network.named_parameters():
            weight *= 3 if name.endswith("weight") else 0.1
        if task.name == "openxor":  # so that neither operator wins everywhere
            instances = task.generate(noise_for(8), 50, 0.02)
            index, accumulator = torch.arange(50).expand(8, -1), instances.bits.flip(1)
            facts = task.observer.look_at_columns(instances, index, accumulator)
            network.layers[-1].bias -= network(task.observer.features(facts)).mean((0, 1))
    return network


@st.composite
def instance_lines(draw, longest=9, word_bits=1):
    """Any instance: satisfiable or not, with checkpoints that may repeat, touch or sit at n."""
    word = st.integers(0, 2**word_bits - 1)
    bits = draw(st.lists(word, min_size=1, max_size=longest))
    checkpoint = st.tuples(st.integers(1, len(bits)), word)
    checkpoints = draw(st.lists(checkpoint, max_size=max(2, len(bits) // 3)))
    return {"bits": bits, "target": draw(word), "checkpoints": checkpoints, "word_bits": word_bits}


def ragged(longest=9, word_bits=(1,)):
    sizes = st.sampled_from(word_bits)
    return sizes.flatmap(lambda w: st.lists(instance_lines(longest, w), min_size=1, max_size=5))


EDGES = [
    {"bits": [1], "target": 1, "checkpoints": []},
    {"bits": [0], "target": 1, "checkpoints": [[1, 1]]},
    {"bits": [1, 1, 1, 0], "target": 1, "checkpoints": [[1, 1], [2, 0], [3, 1]]},
    {"bits": [1, 0, 1], "target": 1, "checkpoints": [[3, 1]]},
    {"bits": [1, 0, 1], "target": 1, "checkpoints": [[3, 0]]},
]


def accumulators(line, ops):
    """Equation 2, written out."""
    values = [0]
    for word, operator in zip(line["bits"], ops, strict=False):
        values.append(values[-1] ^ int(word) if operator else values[-1])
    return values


def constraints(line):
    return [*sorted(map(tuple, line["checkpoints"])), (len(line["bits"]), line["target"])]


def is_solution(line, ops):
    values = accumulators(line, ops)
    return all(values[position] == value for position, value in constraints(line))


def first_solution(line):
    """By brute force, NOP first."""
    everything = itertools.product((0, 1), repeat=len(line["bits"]))
    return next((list(ops) for ops in everything if is_solution(line, ops)), None)
