"""The settings of conf/, composed without Hydra, for `openlm solve` and the Python API."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from omegaconf import DictConfig, OmegaConf

from openlm.core.building import Settings
from openlm.core.errors import InputError, check_choice

OPTION_GROUPS = ("model", "objective", "data", "trainer", "logger", "task", "solver", "experiment")


def conf_folder() -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (conf_folder() / group).glob("*.yaml"))


def compose(command: str, overrides: Mapping[str, object]) -> Settings:
    """As `openlm COMMAND key=value ...` would. With `task` None, that group is left empty."""
    picked = {key: value for key, value in overrides.items() if key in OPTION_GROUPS}
    main, common = _read(command), _read("common")
    choices = main.choices | common.choices
    # An experiment may choose the task, and either may choose among the other groups.
    for group in ("experiment", "task", "experiment"):
        if name := picked.get(group, choices[group]):
            choices |= _option(group, name).choices
    chosen = [
        _option(group, name) for group, name in (choices | picked).items() if name is not None
    ]
    files = [one.contents for one in (main, common, *chosen)]
    settings = cast(DictConfig, OmegaConf.merge({"task": {}}, *files))
    settings.pop("hydra")
    for key, value in overrides.items():
        if key not in picked:
            if key.partition(".")[0] not in settings:
                raise InputError(f"there is no setting {key}")
            OmegaConf.update(settings, key, _plain(value))
    return cast(Settings, OmegaConf.to_container(settings, resolve=True))


def _plain(value: object) -> object:
    """A path as text, and NumPy's or torch's values as Python's."""
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class _File:
    contents: DictConfig
    choices: dict[str, object]  # the option of each group that its defaults list picks
    is_global: bool  # whether its keys are at the top level, and not inside its group


def _option(group: str, name: object) -> _File:
    """A group's file, with its keys where they belong in the whole configuration."""
    check_choice(group, name, options(group))
    file = _read(f"{group}/{name}")
    return file if file.is_global else replace(file, contents=DictConfig({group: file.contents}))


def _read(name: str) -> _File:
    """A file, on top of any files of its own group that its defaults list names."""
    text = (conf_folder() / f"{name}.yaml").read_text()
    contents = cast(DictConfig, OmegaConf.create(text))
    choices: dict[str, object] = {}
    for entry in contents.pop("defaults", []):
        if not isinstance(entry, str):
            ours = {key: option for key, option in entry.items() if "hydra" not in key}
            choices |= {key.removeprefix("override /"): option for key, option in ours.items()}
        elif entry != "_self_" and "/" in name:
            base = _read(f"{name.partition('/')[0]}/{entry}")
            contents = cast(DictConfig, OmegaConf.merge(base.contents, contents))
            choices |= base.choices
    return _File(contents, choices, text.startswith("# @package _global_"))
