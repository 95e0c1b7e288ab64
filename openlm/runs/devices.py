"""Choosing and preparing the device, and knowing this process's place among DDP's ranks."""

import logging
import os
from collections.abc import Mapping, Sequence

import torch

from openlm.core.errors import InputError
from openlm.cuda import paths, usability


def accelerator(choice: str = "auto") -> str:
    """ "cuda" or "cpu". Lightning's own auto would pick Apple's MPS, which has no float64."""
    if paths.current().mode == "emulate":
        if choice in ("gpu", "cuda"):
            raise InputError(
                f"cuda_paths=emulate runs on a CPU, not on trainer.accelerator={choice}"
            )
        return "cpu"
    if choice == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if choice != "auto":
        raise InputError(f"trainer.accelerator={choice}, but {usability.why_unavailable()}")
    if usability.driver_sees_a_gpu():
        paths.say_once(f"The CPU is used, as {usability.why_unavailable()}", logging.WARNING)
    return "cpu"


def single_device(choice: str = "auto", devices: int | str | list[int] = 1) -> torch.device:
    kind = accelerator(choice)
    if isinstance(devices, list) and len(devices) == 1:
        number = devices[0]
    elif devices in (1, "auto"):
        number = 0
    else:
        raise InputError(f"this command runs on one device, not trainer.devices={devices}")
    return parse_device(f"cuda:{number}" if kind == "cuda" else kind)


def parse_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return single_device()
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"{name!r} is not a device, such as cpu or cuda") from error
    if device.type != "cuda":
        return device
    if not torch.cuda.is_available():
        raise InputError(f"device is {name}, but {usability.why_unavailable()}")
    if (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {name}, but torch finds no CUDA device of that number")
    return usability.started(torch.device("cuda", device.index or 0))


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.get_num_threads()} threads)"


def may_have_ranks(trainer: Mapping[str, object]) -> bool:
    """Whether the `trainer` settings allow more than one process."""
    devices = trainer["devices"]
    one = devices == 1 or (isinstance(devices, Sequence) and len(devices) == 1)
    return not one or trainer["num_nodes"] != 1 or trainer["strategy"] != "auto"


def is_first_rank() -> bool:
    """By the variables that torchrun, Lightning and Slurm set. Known before a Trainer exists."""
    if "RANK" in os.environ:
        return int(os.environ["RANK"]) == 0
    if "LOCAL_RANK" in os.environ and int(os.environ["LOCAL_RANK"]):
        return False
    return not any(int(os.environ.get(name, 0)) for name in ("NODE_RANK", "SLURM_PROCID"))
