"""Self-describing ckpt files: tensors and plain values, enough to rebuild task and policy."""

import copy
import io
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from openlm.core.atomic import replacing
from openlm.core.building import Settings
from openlm.core.errors import InputError
from openlm.core.network import NETWORKS, Network, build_network
from openlm.core.registry import is_built_in
from openlm.core.task import TASKS, Task
from openlm.kernels.named_features import definitions_of
from openlm.runs import folder, migrations
from openlm.runs.finding import BUNDLED
from openlm.runs.migrations import FORMAT

KEY = "openlm"  # where the description sits, beside Lightning's own entries
_PREFIX = "policy."


@dataclass(frozen=True)
class TrainedPolicy:
    """A network, and the task that says what it sees."""

    task: Task
    network: Network


def describe(task: Task, network: Network, recipe: Settings) -> dict[str, object]:
    return {
        "format": FORMAT,
        "task": task.name,
        "task_is_built_in": is_built_in(type(task)),
        "task_arguments": dict(vars(task)),
        "network": network.name,
        "network_is_built_in": is_built_in(type(network)),
        "model": dict(network.settings),
        "recipe": recipe,
        "feature_definitions": definitions_of(getattr(task, "features", ())),
    }


def check_features(contents: dict[str, Any]) -> None:
    """Refuse a ckpt whose policy learned another definition of one of the user's features."""
    stored = contents[KEY].get("feature_definitions", {})
    for name, now in definitions_of(tuple(stored)).items():
        if stored[name] != now:
            raise InputError(
                f"the feature {name} has changed since this policy learned it. It was "
                f"{stored[name][:300]}, and is now {now[:300]}. Restore it, and give the new one "
                "another name"
            )


def save(path: Path, policy: TrainedPolicy, recipe: Settings | None = None) -> None:
    """A ckpt without any training state."""
    weights = {_PREFIX + key: x.cpu() for key, x in policy.network.state_dict().items()}
    write(path, {KEY: describe(policy.task, policy.network, recipe or {}), "state_dict": weights})


def write(path: Path, contents: dict[str, object]) -> None:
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
    contents[KEY] = migrations.of_ckpt(contents[KEY])
    if (found := contents[KEY].get("format")) != FORMAT:
        raise InputError(
            f"{path} has format {found!r}; this OpenLM reads up to {FORMAT}: upgrade it"
        )
    return contents


def load(path: Path) -> TrainedPolicy:
    if path.parent != BUNDLED:
        return _load(path)
    kept = _load_once(path)
    return TrainedPolicy(kept.task, copy.deepcopy(kept.network))


def _load(path: Path) -> TrainedPolicy:
    contents = read(path)
    try:
        described = contents[KEY]
        check_features(contents)
        kind = TASKS.find(described["task"], described["task_is_built_in"])
        task = kind(**described["task_arguments"])
        model = NETWORKS.find(described["network"], described["network_is_built_in"])
        network = build_network(model, task.network_shape, described["model"])
        weights = contents["state_dict"].items()
        network.load_state_dict(
            {k.removeprefix(_PREFIX): x for k, x in weights if k.startswith(_PREFIX)}
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} is damaged: its description and weights do not fit") from error
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise InputError(f"{path} is damaged: some weights are not finite")
    return TrainedPolicy(task, network.eval().requires_grad_(False))


_load_once = cache(_load)
