"""Training a policy for any task from Python."""

import copy
from pathlib import Path

import torch

from openlm.configuration.arguments import Keys, make_job, overrides_from
from openlm.configuration.job import Job, preset_of
from openlm.core.abilities import Teacher
from openlm.core.errors import InputError
from openlm.core.network import Network, takes
from openlm.core.objective import Objective
from openlm.core.task import Task
from openlm.runs import ckpt, signals
from openlm.runs.ckpt import TrainedPolicy
from openlm.runs.folder import RunFolder


def train(
    task: Task | str,
    *,
    network: Network | type[Network] | str | None = None,
    objective: Objective | str | None = None,
    length: int | None = None,
    density: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    seed: int = 0,
    init_from: TrainedPolicy | str | Path | None = None,
    device: str | torch.device = "auto",
    folder: str | Path | None = None,
    settings: Keys | None = None,
) -> TrainedPolicy:
    """Train a policy. An argument that is left out has the value that `openlm train` would use.

    Args:
        task: A task, or the name of a built-in one, such as the `sat` of `task=sat`.
        network: A network, which is copied, or its class, or the name of a file in conf/model.
        objective: An objective, or its name. For your own task, the default is imitation if the
            task has a teacher, and else REINFORCE.
        length: The size of the training instances. Your own task has no default.
        density: Their density, in the task's own unit.
        steps: The number of steps of the optimiser.
        batch_size: The instances of one step.
        lr: The learning rate.
        seed: Everything random follows from it.
        init_from: A policy or a ckpt file, or "bundled", whose weights training starts from.
        device: "cpu", "cuda" or "cuda:N". By default a GPU is used if there is one.
        folder: If given, the run is also validated, tested and saved there, as by `openlm train`.
        settings: Any other keys of docs/settings.md, as `{"optimizer.schedule": "one_cycle"}`.

    Returns:
        The policy, on the CPU, for `evaluate` and `predict`.
    """
    if isinstance(network, Network):
        network = copy.deepcopy(network).requires_grad_().train()
    arguments = {
        "model": network,
        "objective": objective,
        "data.length": length,
        "data.density": density,
        "data.batch_size": batch_size,
        "trainer.max_steps": steps,
        "optimizer.lr": lr,
        "init_from": init_from,
    }
    overrides = overrides_from(arguments, settings)
    defaults: dict[str, object] = {"logger": "csv"}
    if folder is None:
        defaults["trainer.limit_val_batches"] = 0
    if preset_of(task) is None:
        if "data.length" not in overrides:
            raise InputError("give the length of the instances to train on")
        defaults |= _in_place_of_a_preset(task, network)
    job = make_job("train", task, defaults, overrides, seed, device)
    if folder is not None:
        job.run.folder = RunFolder(Path(folder).expanduser())
    with signals.borrowed(), torch.random.fork_rng(devices=[]), job.running():
        return _train(job)


def _in_place_of_a_preset(task: object, network: object) -> Keys:
    """A user's task is tested at the size that it trains on."""
    remembers = isinstance(network, Network) and takes(network, "memory")
    has_teacher = isinstance(task, Teacher)
    return {
        "objective": "imitation" if has_teacher and not remembers else "reinforce",
        "data.test_length": "${data.length}",
        "data.test_density": "${data.density}",
        "data.curve_lengths": [],
    }


def _train(job: Job) -> TrainedPolicy:
    # Lightning is slow to import, and `import openlm` does without it.
    from openlm.configuration.training import build_training, fit_unless_finished

    training = build_training(job)
    fit_unless_finished(training)
    if job.run.folder is not None:
        return ckpt.load(job.run.folder.ckpt)
    return TrainedPolicy(training.task, training.module.policy.cpu().eval().requires_grad_(False))
