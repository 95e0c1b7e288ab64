"""The settings of conf/, composed without Hydra, for `openlm solve` and the Python API."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

from openlm.core.building import Settings
from openlm.core.errors import InputError, check_choice
from openlm.runs.folder import flatten

OPTION_GROUPS = ("model", "objective", "data", "trainer", "logger", "task", "solver", "experiment")


def conf_folder() -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


@cache
def options(group: str) -> list[str]:
    return sorted(path.stem for path in (conf_folder() / group).glob("*.yaml"))


def compose(command: str, overrides: Mapping[str, object]) -> Settings:
    """As `openlm COMMAND key=value ...` would. A group that is None is left out."""
    picked = {key: value for key, value in overrides.items() if key in OPTION_GROUPS}
    for group, name in picked.items():
        if name is not None:
            check_choice(group, name, options(group))
    settings = _merged({}, _with_options(command, tuple(picked.items())))
    for key, value in overrides.items():
        if key not in picked:
            if key.partition(".")[0] not in settings:
                raise InputError(f"there is no setting {key}")
            nested = _plain(value)
            for name in reversed(key.split(".")):
                nested = {name: nested}
            settings = _merged(settings, nested)
    return _resolved(settings, settings)


def keys_of_file(group: str, name: str) -> set[str]:
    """The dotted keys that an option's own file sets."""
    return set(flatten(_option(group, name).contents))


@cache
def _with_options(command: str, picks: tuple[tuple[str, object], ...]) -> Settings:
    picked, main, common = dict(picks), _read(command), _read("common")
    choices = main.choices | common.choices
    # An experiment may choose the task, and either may choose among the other groups.
    for group in ("experiment", "task", "experiment"):
        if name := picked.get(group, choices[group]):
            choices |= _option(group, name).choices
    chosen = [_option(group, x) for group, x in (choices | picked).items() if x is not None]
    settings: Settings = reduce(
        _merged, (one.contents for one in (main, common, *chosen)), {"task": {}}
    )
    del settings["hydra"]
    return settings


def _merged(base: Settings, later: object) -> Any:
    """The later values win, and are copied. OmegaConf would take longer than a small search."""
    if not isinstance(later, dict):
        return [_merged({}, one) for one in later] if isinstance(later, list | tuple) else later
    known = base if isinstance(base, dict) else {}
    return known | {key: _merged(known.get(key, {}), value) for key, value in later.items()}


def _resolved(value: object, root: Settings) -> Any:
    """A value may be another key's, as ${seed} is, or come from the environment."""
    if isinstance(value, dict):
        return {key: _resolved(one, root) for key, one in value.items()}
    if not (isinstance(value, str) and value.startswith("${")):
        return value
    if reference := re.fullmatch(r"\$\{([\w.]+)\}", value):
        return _resolved(reduce(getitem, reference[1].split("."), root), root)
    return OmegaConf.create({"value": value}).value


def _plain(value: object) -> object:
    """A path as text, and NumPy's or torch's values as Python's."""
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class _File:
    contents: Settings
    choices: dict[str, object]  # the option of each group that its defaults list picks
    is_global: bool  # whether its keys are at the top level, and not inside its group


def _option(group: str, name: object) -> _File:
    """A group's file, with its keys where they belong in the whole configuration."""
    file = _read(f"{group}/{name}")
    return file if file.is_global else replace(file, contents={group: file.contents})


@cache
def _read(name: str) -> _File:
    """A file, on top of any files of its own group that its defaults list names."""
    text = (conf_folder() / f"{name}.yaml").read_text()
    contents = cast(Settings, OmegaConf.to_container(OmegaConf.create(text)))
    choices: dict[str, object] = {}
    for entry in contents.pop("defaults", []):
        if not isinstance(entry, str):
            ours = {key: option for key, option in entry.items() if "hydra" not in key}
            choices |= {key.removeprefix("override /"): option for key, option in ours.items()}
        elif entry != "_self_" and "/" in name:
            base = _read(f"{name.partition('/')[0]}/{entry}")
            contents = _merged(base.contents, contents)
            choices |= base.choices
    return _File(contents, choices, text.startswith("# @package _global_"))
