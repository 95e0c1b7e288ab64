"""Whether this build of torch can use a GPU, and what to install if it cannot.

`torch.cuda.is_available()` is true even for a GPU that the build has no code for, so one small
operation is tried before any work.
"""

import re

import torch

from openlm.core import clock
from openlm.core.errors import InputError, is_out_of_memory

_BUILDS = "https://pytorch.org/get-started/locally/"
_OLD_BUILD = "a torch built for CUDA 12.6 (for Docker, a BASE image with cuda12.6 in its name)"
_NEW_BUILD = "a torch built for CUDA 13 or later (for Docker, a BASE image with cuda13 in its name)"
_ON_THE_CPU = "To use the CPU, set trainer.accelerator=cpu, --device cpu or device='cpu'"


def started(device: torch.device) -> torch.device:
    """The device, once an operation has run on it. Starting it counts towards no time limit."""
    if device.type == "cuda":
        try:
            with clock.untimed():
                torch.ones(1, device=device).add_(1).item()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"torch {torch.__version__} cannot use {device} ({cause}): "
                f"{_remedy(device, error)}. {_ON_THE_CPU}"
            ) from error
    return device


def driver_sees_a_gpu() -> bool:
    """A CUDA build counts GPUs through the driver, even one that is too old for it to use."""
    return torch.cuda.device_count() > 0


def why_unavailable() -> str:
    """Why `torch.cuda.is_available()` is false, and what would help."""
    if driver_sees_a_gpu():
        return f"torch {torch.__version__} cannot start the GPU's driver: {_driver_remedy()}"
    if torch.version.cuda is None:
        return f"torch finds no CUDA device, being built without CUDA: install one from {_BUILDS}"
    return "torch finds no CUDA device"


def _remedy(device: torch.device, error: RuntimeError) -> str:
    if is_out_of_memory(error) or "busy" in str(error):
        return "other programs hold this GPU, so stop them or choose another"
    if "driver" in str(error).lower():
        return _driver_remedy()
    built = [
        int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    ]
    if "no kernel image" not in str(error) or not built:
        return f"check the driver with nvidia-smi, and install a torch that suits it from {_BUILDS}"
    major, minor = torch.cuda.get_device_capability(device)
    wanted = _OLD_BUILD if 10 * major + minor < min(built) else _NEW_BUILD
    return (
        f"the GPU is sm_{major}{minor}, and this torch has code for sm_{min(built)} to "
        f"sm_{max(built)}, so install {wanted} from {_BUILDS}"
    )


def _driver_remedy() -> str:
    if (torch.version.cuda or "").startswith("12."):
        return "install NVIDIA's driver 525 or later"
    return f"install NVIDIA's driver 580 or later, or else {_OLD_BUILD} from {_BUILDS}"
