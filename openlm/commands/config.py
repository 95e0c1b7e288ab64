"""From Hydra's configuration to plain values and typed objects."""

import inspect
import re
from typing import Any, TypeVar

from hydra.core.hydra_config import HydraConfig
from hydra.utils import get_object
from omegaconf import DictConfig, OmegaConf

from openlm.errors import InputError, check_choice, check_int
from openlm.runs.folder import flatten

T = TypeVar("T")
Settings = dict[str, Any]

_FROM_ENVIRONMENT = "${oc.env:"


def resolve(cfg: DictConfig) -> Settings:
    settings: Any = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
    return dict(settings)


def for_the_record(cfg: DictConfig) -> Settings:
    """Resolved, except that environment variables stay unexpanded: one may hold a key."""

    def escape(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escape(_without_secrets(str(key), item)) for key, item in value.items()}
        if isinstance(value, list):
            return [escape(item) for item in value]
        if isinstance(value, str):
            return value.replace(_FROM_ENVIRONMENT, "\\" + _FROM_ENVIRONMENT)
        return value

    escaped: Any = OmegaConf.create(escape(OmegaConf.to_container(cfg)))
    OmegaConf.copy_cache(cfg, escaped)
    return dict(OmegaConf.to_container(escaped, resolve=True))  # type: ignore[arg-type]


def _without_secrets(key: str, value: Any) -> Any:
    """A key typed where none belongs is refused, and must not reach the failed run's folder."""
    if not isinstance(value, str):
        return value
    if key == "api_key" or (
        key == "api_key_env" and not (value.isidentifier() and value.isupper())
    ):
        return "hidden"
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", value) if key == "base_url" else value


def check_common(settings: Settings) -> None:
    check_int("seed", settings["seed"], 0)
    check_choice("rollout", settings["rollout"], ("auto", "step", "scan"))
    check_choice("decoding", settings["decoding"], ("greedy", "sample"))


def build(kind: type[T], settings: Settings, group: str, **extra: Any) -> T:
    """The object for a config group: its `_target_`, which must be a `kind`, or else `kind`."""
    arguments = settings[group]
    if not isinstance(arguments, dict):
        raise InputError(f"{group} is a group of keys, and cannot be set to {arguments!r}")
    arguments = dict(arguments)
    name = arguments.pop("_target_", None)
    try:
        target = kind if name is None else get_object(name)
    except ImportError as error:
        cause = error.__cause__ or error
        raise InputError(f"cannot import {group}._target_ {name}: {cause}") from error
    if not (isinstance(target, type) and issubclass(target, kind)):
        raise InputError(f"{group}._target_ must be a {kind.__name__} class, not {name}")
    allowed = [key for key in inspect.signature(target).parameters if key not in extra]
    for key in arguments:
        if key not in allowed:
            keys = ", ".join(allowed) or "none"
            raise InputError(f"{group}.{key} is not a key here; the keys are: {keys}")
    return target(**arguments, **extra)


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def overridden_keys() -> list[str]:
    """The keys and groups that the command line set for this job."""
    return [override_key(override) for override in HydraConfig.get().overrides.task]


def differences(before: Settings, now: Settings) -> list[str]:
    old, new = flatten(before), flatten(now)
    return [
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
