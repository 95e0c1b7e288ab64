"""Self-describing ckpt files: tensors and plain values, enough to rebuild task and policy."""

import dataclasses
import io
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from openlm.core.errors import InputError
from openlm.core.task import Task, task_class
from openlm.files.atomic import replacing
from openlm.networks.mlp import Architecture, PolicyNetwork
from openlm.runs import folder

log = logging.getLogger(__name__)

KEY = "openlm"  # where the description sits, beside Lightning's own entries
FORMAT = 1
_PREFIX = "policy."
_BUNDLED = Path(__file__).parents[1] / "bundled"


@dataclass(frozen=True)
class TrainedPolicy:
    """A network, and the task that says what it sees."""

    task: Task[Any, Any]
    network: PolicyNetwork


def describe(
    task: Task[Any, Any], network: PolicyNetwork, recipe: dict[str, Any]
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "task": task.name,
        "task_arguments": dict(vars(task)),
        "model": dataclasses.asdict(network.architecture),
        "recipe": recipe,
    }


def write(path: Path, contents: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # torch would turn a full disk into an unrelated RuntimeError
    torch.save(contents, buffer)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        hint = f"; a run's ckpt is {folder.CKPT} in its folder" if path.is_dir() else ""
        raise InputError(f"no ckpt file at {path}{hint}")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not check the checksums
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception as error:
        problem = "is damaged, or is not a ckpt of tensors and plain values"
        raise InputError(f"{path} {problem}") from error
    if not isinstance(contents, dict) or not isinstance(contents.get(KEY), dict):
        raise InputError(f"{path} is not an OpenLM ckpt")
    if (found := contents[KEY].get("format")) != FORMAT:
        raise InputError(f"{path} has format {found!r}; this OpenLM reads {FORMAT}: upgrade it")
    return contents


def load(path: Path) -> TrainedPolicy:
    contents = read(path)
    try:
        description = contents[KEY]
        task = task_class(description["task"])(**description["task_arguments"])
        network = PolicyNetwork(*task.network_shape, Architecture(**description["model"]))
        weights = {key.removeprefix(_PREFIX): x for key, x in contents["state_dict"].items()}
        network.load_state_dict(weights)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} is damaged: its description and weights do not fit") from error
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise InputError(f"{path} is damaged: some weights are not finite")
    return TrainedPolicy(task, network.eval().requires_grad_(False))


def export(source: Path, target: Path) -> None:
    """Copy a ckpt without the training state."""
    contents = read(source)
    write(target, {key: contents[key] for key in (KEY, "state_dict")})


def locate(choice: str | Path, task_name: str) -> Path:
    """The file that a path, "bundled" or "latest" stands for."""
    if choice == "latest":
        return _latest(task_name)
    if choice != "bundled":
        return Path(choice).expanduser()
    if not (path := _BUNDLED / f"{task_name}.ckpt").is_file():
        raise InputError(f"no policy is bundled for task={task_name}: train one")
    return path


def _latest(task_name: str) -> Path:
    runs = []
    for run in folder.find_runs(folder.OUTPUTS):
        try:
            if run.ckpt.is_file() and run.record().get("task") == task_name:
                runs.append(run)
        except InputError as error:
            log.warning("Passing over a run: %s", error)
    if not runs:
        raise InputError(
            f"found no trained run of task={task_name} under {folder.OUTPUTS.resolve()}: train "
            "one, or name a ckpt file or bundled in place of latest (to evaluate, as ckpt_path)"
        )
    newest = max(runs, key=lambda run: run.ckpt.stat().st_mtime_ns)
    if not newest.finished:
        log.warning("The newest run, %s, has not finished", newest.path)
    return newest.ckpt
