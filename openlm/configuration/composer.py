"""The settings of conf/, composed without Hydra, for `openlm solve` and the Python API."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from openlm.core.errors import InputError, check_choice

OPTION_GROUPS = ("model", "objective", "data", "trainer", "logger", "task", "solver", "experiment")


def conf_folder() -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (conf_folder() / group).glob("*.yaml"))


def compose(command: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """As `openlm COMMAND key=value ...` would. With `task` None, that group is left empty."""
    chosen: dict[str, Any] = {}
    files = [_load(command, chosen)[0], _load("common", chosen)[0]]
    typed = {key: value for key, value in overrides.items() if key in OPTION_GROUPS}
    for group in ("experiment", "task", "experiment"):  # they choose among the other groups
        if name := typed.get(group, chosen[group]):
            _option(group, name, chosen)
    for group, name in (chosen | typed).items():
        if name is not None:
            files.append(_option(group, name, {}))
    settings: Any = OmegaConf.merge({"task": {}}, *files)
    settings.pop("hydra")
    for key, value in overrides.items():
        if key not in typed:
            if key.partition(".")[0] not in settings:
                raise InputError(f"there is no setting {key}")
            OmegaConf.update(settings, key, _plain(value))
    resolved: Any = OmegaConf.to_container(settings, resolve=True)
    return dict(resolved)


def _plain(value: Any) -> Any:
    return (
        str(value)
        if isinstance(value, Path)
        else value.tolist()
        if hasattr(value, "tolist")
        else value
    )


def _option(group: str, name: str, chosen: dict[str, Any]) -> Any:
    check_choice(group, name, options(group))
    contents, is_global = _load(f"{group}/{name}", chosen)
    return contents if is_global else {group: contents}


def _load(name: str, chosen: dict[str, Any]) -> tuple[Any, bool]:
    """A file on top of those of its group that it names. The options it picks go into `chosen`."""
    text = (conf_folder() / f"{name}.yaml").read_text()
    contents: Any = OmegaConf.create(text)
    for entry in contents.pop("defaults", []):
        if not isinstance(entry, str):
            chosen |= {
                key.removeprefix("override /"): value
                for key, value in entry.items()
                if "hydra" not in key
            }
        elif entry != "_self_" and "/" in name:
            contents = OmegaConf.merge(
                _load(f"{name.partition('/')[0]}/{entry}", chosen)[0], contents
            )
    return contents, text.startswith("# @package _global_")
