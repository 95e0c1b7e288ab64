"""OpenXOR from Python: generate or read instances, load a policy, solve, verify."""

from pathlib import Path

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError, check_int
from openlm.core.noise import Noise
from openlm.evaluation.sets import GeneratedSet
from openlm.problems.reading import read_records
from openlm.rollout.loop import rollout
from openlm.runs import ckpt, finding
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.devices import parse_device
from openlm.tasks.openxor.instances import Instances
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.openxor.verifier import is_valid


def generate(
    length: int = 2048,
    density: float = 0.01,
    count: int = 100,
    seed: int = 0,
    *,
    word_bits: int = 1,
    device: str | torch.device = "cpu",
) -> Instances:
    """A batch of `count` satisfiable OpenXOR instances: the ones that `openlm generate` writes.

    Each has `length` words of `word_bits` bits, and checkpoints at the share `density` of its
    positions. The same `seed` gives the same instances on any `device`.
    """
    OpenXOR(word_bits=word_bits).check_size(length, density, "")
    check_int("count", count, 1)
    check_int("seed", seed, 0, 2**256)
    # NumPy's numbers must give the instances that Python's give.
    task = OpenXOR(word_bits=int(word_bits))
    test_set = GeneratedSet(task, int(seed), "test", int(length), float(density), int(count))
    return test_set.batch(range(count), parse_device(device)).instances


def read_instances(path: str | Path, *, device: str | torch.device = "cpu") -> Instances:
    """The OpenXOR instances at `path`, as one batch on `device`, padded to the longest."""
    task = OpenXOR()
    records = list(read_records(task, Path(path), for_policy=False))
    if len({record.kind for record in records}) > 1:
        raise InputError(f"{path} mixes word sizes, which one batch cannot hold")
    return task.collate(records, parse_device(device))


def load_policy(path: str | Path = "bundled", task: str = OpenXOR.name) -> TrainedPolicy:
    """The policy in the ckpt file at `path`.

    In place of a path, "bundled" is the policy that ships for the task named `task`, and "latest"
    and "best" are those of its runs.
    """
    return ckpt.load(finding.locate(path, task))


def solve(instances: Instances, policy: TrainedPolicy | None = None) -> Tensor:
    """uint8 [instances, length]: the greedy policy's operators, 1 for XOR and 0 for NOP.

    The policy, by default the bundled one, moves to the instances' device. Nothing is verified.
    """
    _check(instances)
    policy = load_policy() if policy is None else policy
    if not isinstance(policy, TrainedPolicy):
        raise InputError(f"the policy must come from load_policy, not be a {type(policy).__name__}")
    if not isinstance(policy.task, OpenXOR):
        raise InputError(f"this is a policy for task={policy.task.name}, not for OpenXOR")
    if policy.task.word_bits != instances.word_bits:
        sizes = f"{policy.task.word_bits}-bit words, not {instances.word_bits}-bit ones"
        raise InputError(f"this is a policy for {sizes}")
    context = Context(policy.task, policy.network.to(instances.device))
    unused = Noise(torch.zeros(len(instances), dtype=torch.int64, device=instances.device))
    return rollout(context, Batch(instances, unused)).ops.contiguous()


def verify(instances: Instances, ops: Tensor) -> Tensor:
    """bool [instances]: whether the operators meet every checkpoint and the target.

    `ops` has the shape of `instances.bits`, with 1 for XOR and 0 for NOP.
    """
    _check(instances)
    try:
        ops = torch.as_tensor(ops, device=instances.device)
    except (TypeError, ValueError) as error:
        raise InputError(
            "the operators must be equally long rows of 1 (XOR) and 0 (NOP)"
        ) from error
    if ops.shape != instances.bits.shape:
        shapes = f"{tuple(instances.bits.shape)}, not {tuple(ops.shape)}"
        raise InputError(f"the operators must have the shape of the instances' bits, {shapes}")
    # A byte needs only one pass over the memory. Comparing would take longer than verifying.
    is_byte = ops.dtype in (torch.uint8, torch.bool)
    if ops.view(torch.uint8).amax() > 1 if is_byte else ((ops != 0) & (ops != 1)).any():
        raise InputError("an operator must be 1 (XOR) or 0 (NOP)")
    return is_valid(instances, ops.byte())


def _check(instances: Instances) -> None:
    if not isinstance(instances, Instances):
        kind = type(instances).__name__
        raise InputError(
            f"the instances must be OpenXOR's, from generate or read_instances, not a {kind}"
        )
    if not len(instances) or {instances.bits.dtype, instances.values.dtype} != {torch.uint8}:
        raise InputError("the instances must be at least one, with bits and values in uint8")
