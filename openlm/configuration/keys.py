"""The settings that no task, network, objective or solver owns: the top level, and the trainer's.

These classes only declare. The values stay in the configuration's dictionaries.
"""

from dataclasses import dataclass
from typing import Annotated

from openlm.core.settings import Setting
from openlm.core.usage import (
    NETWORK_RUNS,
    ROLLING_OUT,
    SAMPLING,
    TRAINING,
    VALIDATING,
    Condition,
)

_NOT_FROM_CKPT = Condition("training", TRAINING.holds, hint="the ckpt gives the network")

# A key of one of these groups that has no declaration of its own is read on the group's conditions.
GROUPS: dict[str, tuple[Condition, ...]] = {
    "model": (_NOT_FROM_CKPT,),
    "objective": (TRAINING,),
    "data": (),
    "trainer": (TRAINING,),
    "logger": (),
    "task": (),
    "solver": (),
    "optimizer": (TRAINING,),
}


@dataclass(frozen=True)
class CommonKeys:
    seed: Annotated[int, Setting("Everything random follows from it.", low=0, high=2**256)] = 0
    rollout: Annotated[
        str,
        Setting(
            "Forces one path for rollouts. The log says which ran.",
            choices=("auto", "step", "scan"),
            used_only_when=(ROLLING_OUT,),
        ),
    ] = "auto"
    decoding: Annotated[
        str,
        Setting(
            "How operators are chosen in validation and testing.",
            choices=("greedy", "sample"),
            used_only_when=(NETWORK_RUNS, ROLLING_OUT, SAMPLING),
        ),
    ] = "greedy"
    cuda_paths: Annotated[
        str,
        Setting(
            "Replayed graphs and kernels: auto uses them on CUDA, off never, and emulate on a CPU.",
            used_only_when=(ROLLING_OUT,),
        ),
    ] = "auto"
    compile: Annotated[
        bool,
        Setting("Puts a replayed step loop through torch.compile.", used_only_when=(NETWORK_RUNS,)),
    ] = False


@dataclass(frozen=True)
class TrainKeys(CommonKeys):
    ckpt_path: Annotated[
        str | None,
        Setting("A ckpt to resume, latest, or auto: this folder's run, unless it has finished."),
    ] = None
    init_from: Annotated[
        str | None, Setting("A ckpt, latest, best or bundled, whose weights a new run starts from.")
    ] = None
    ckpt_every: Annotated[int, Setting("The steps between two saves.", low=1)] = 100
    val_target: Annotated[
        float | str | None,
        Setting(
            "The validation score to which steps and seconds are recorded. auto is the task's.",
            used_only_when=(VALIDATING,),
        ),
    ] = "auto"


@dataclass(frozen=True)
class EvaluateKeys(CommonKeys):
    ckpt_path: Annotated[
        str | None,
        Setting(
            "The policy: a ckpt, bundled, or the latest or best of this task's newest run.",
            used_only_when=(NETWORK_RUNS,),
        ),
    ] = "latest"
    predictions: Annotated[bool, Setting("Whether predictions.jsonl is written.")] = True


TOP_LEVEL: dict[str, type[CommonKeys]] = {"train": TrainKeys, "evaluate": EvaluateKeys}

_IN_TRAINING = (TRAINING,)


@dataclass(frozen=True)
class DeviceKeys:
    """The keys of the `trainer` group that evaluation reads too."""

    accelerator: Annotated[
        str,
        Setting(
            "auto is CUDA if there is a GPU, and else the CPU.",
            choices=("auto", "cpu", "gpu", "cuda"),
        ),
    ] = "auto"
    devices: Annotated[
        int | str | list[int],
        Setting("How many GPUs or CPU ranks, or a list of the GPUs' numbers."),
    ] = 1
    precision: Annotated[str, Setting("32-true or bf16-mixed.", used_only_when=(NETWORK_RUNS,))] = (
        "32-true"
    )
    enable_progress_bar: Annotated[bool, Setting("Whether the progress bar is shown.")] = True


@dataclass(frozen=True)
class TrainerKeys(DeviceKeys):
    """Arguments of `lightning.Trainer`. Any other can be added with a plus."""

    num_nodes: Annotated[
        int, Setting("The machines that DDP runs on.", used_only_when=_IN_TRAINING)
    ] = 1
    strategy: Annotated[
        str, Setting("Lightning's strategy. trainer=ddp sets it.", used_only_when=_IN_TRAINING)
    ] = "auto"
    max_steps: Annotated[
        int,
        Setting(
            "The steps of the optimiser. With max_time, -1 is no limit.",
            used_only_when=_IN_TRAINING,
        ),
    ] = 400
    max_time: Annotated[
        str | None, Setting("A time limit, as DD:HH:MM:SS.", used_only_when=_IN_TRAINING)
    ] = None
    accumulate_grad_batches: Annotated[
        int, Setting("The batches of one step.", low=1, used_only_when=_IN_TRAINING)
    ] = 1
    gradient_clip_val: Annotated[
        float | None, Setting("The largest norm of the gradient.", used_only_when=_IN_TRAINING)
    ] = None
    val_check_interval: Annotated[
        int, Setting("The batches between two validations.", low=1, used_only_when=(VALIDATING,))
    ] = 100
    limit_val_batches: Annotated[
        int | None, Setting("0 turns validation off.", used_only_when=_IN_TRAINING)
    ] = None
    num_sanity_val_steps: Annotated[
        int,
        Setting("Above 0, Lightning validates once before training.", used_only_when=_IN_TRAINING),
    ] = 0
    log_every_n_steps: Annotated[
        int, Setting("The steps between two points of a curve.", low=1, used_only_when=_IN_TRAINING)
    ] = 10
    deterministic: Annotated[
        bool | None,
        Setting("Whether torch must use deterministic algorithms.", used_only_when=_IN_TRAINING),
    ] = None
