"""From Hydra's configuration to plain values."""

import logging
import re
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from openlm.commands.search_path import users_folders
from openlm.configuration.composer import OPTION_GROUPS
from openlm.configuration.keys import GROUPS, TOP_LEVEL
from openlm.core.building import Settings
from openlm.core.errors import InputError
from openlm.core.settings import declarations
from openlm.runs import migrations
from openlm.runs.folder import flatten

log = logging.getLogger(__name__)

_MASK = "\ue000"  # a private-use character, which stands for "${" while the rest is resolved


def resolve(cfg: DictConfig) -> Settings:
    return cast(Settings, OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True))


def for_the_record(cfg: DictConfig) -> Settings:
    """Resolved, except that text from environment variables stays unexpanded: it may be a key."""

    def mask(value: object) -> object:
        if isinstance(value, dict):
            return {key: mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return [mask(item) for item in value]
        if isinstance(value, str) and "oc.env" in value:
            return value.replace("${", _MASK)
        return value

    def unmask(masked: Any, resolved: Any) -> Any:
        if isinstance(masked, dict):
            return {key: unmask(item, resolved[key]) for key, item in masked.items()}
        if isinstance(masked, list):
            return list(map(unmask, masked, resolved))
        is_number = isinstance(resolved, int | float)
        return (
            masked.replace(_MASK, "${") if isinstance(masked, str) and not is_number else resolved
        )

    masked = OmegaConf.create(cast(Settings, mask(OmegaConf.to_container(cfg))))
    OmegaConf.copy_cache(cfg, masked)
    return dict(unmask(resolve(masked), resolve(cfg)))


def refuse_secret(override: str) -> None:
    """Refuse a key on the command line before Hydra logs it. The message does not repeat it."""
    key = override_key(override)
    value = override.partition("=")[2]
    name = key.rpartition(".")[2]
    names_variables = value == "null" or re.fullmatch(r"[A-Z0-9_,'\"]+", value)
    if name == "api_key" or (name == "api_key_env" and not names_variables):
        raise InputError(
            f"{key}: give no key, but in api_key_env a variable's name, as OPENAI_API_KEY"
        )
    if name == "base_url" and re.search(r"://[^/]*@|\?", value):
        raise InputError(
            f"{key} may hold no login or query: name the key's variable in api_key_env"
        )


def check_added_keys(cfg: DictConfig, command: str) -> None:
    """A key of the user's own may label a run, but must not pass for a setting."""
    as_written = cast(Settings, OmegaConf.to_container(cfg))
    for key in sorted(as_written.keys() - GROUPS.keys() - declarations(TOP_LEVEL[command]).keys()):
        if re.search(rf"\$\{{{re.escape(key)}\b", str(as_written)):
            continue
        groups = sorted(name for name in GROUPS if isinstance(as_written.get(name), dict))
        if meant := [f"{group}.{key}" for group in groups if key in as_written[group]]:
            raise InputError(f"nothing reads the key {key}: set {' or '.join(meant)}")
        log.warning("the key %s is recorded, but nothing reads it", key)


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def overridden_keys() -> list[str]:
    """The keys and groups that the command line set for this job."""
    return [override_key(override) for override in HydraConfig.get().overrides.task]


def stated(folders: list[Path]) -> tuple[set[str], dict[str, str]]:
    """The keys and groups that the user's own files in these folders set, and `Job.choices`."""
    picked = {
        group: x
        for group, x in HydraConfig.get().runtime.choices.items()
        if x and group in OPTION_GROUPS
    }
    keys: set[str] = set()
    built_in: dict[str, str] = {}

    def visit(group: str, name: str) -> None:
        path = next(
            (x for folder in folders if (x := folder / group / f"{name}.yaml").is_file()), None
        )
        if path is None:
            built_in[group] = name
            return
        contents = cast(Settings, OmegaConf.to_container(OmegaConf.load(path)))
        for entry in contents.pop("defaults", []):
            if isinstance(entry, dict):
                keys.update(key.rpartition("/")[2] for key in entry)
            elif entry not in ("_self_", name):
                visit(group, entry)
        is_global = re.search(r"^#\s*@package\s+_global_", path.read_text(), re.MULTILINE)
        keys.update(flatten(contents if is_global else {group: contents}))

    for group, name in picked.items():
        visit(group, str(name))
    chosen = {"task", "experiment", *overridden_keys(), *keys}
    return keys, {group: name for group, name in built_in.items() if group in chosen}


def for_hydra(arguments: list[str]) -> list[str]:
    """Training may end up with another network or objective than Hydra's, as when it resumes.

    So their keys may be new to Hydra. The class that is built refuses any that it does not have.
    """
    if any(override_key(x) == "ckpt_path" and not x.endswith("=null") for x in arguments):
        files = (
            path for folder in users_folders(arguments) for path in folder.glob("experiment/*")
        )
        arguments = migrations.of_command_line(arguments, [path.stem for path in files])
    return [f"++{x}" if re.match(r"(model|objective)\.\w+=", x) else x for x in arguments]
