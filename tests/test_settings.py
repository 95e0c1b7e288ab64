"""Each setting is declared once, and the YAML files, the composer and the docs agree with that."""

import inspect
import runpy
from dataclasses import dataclass

import hydra
import pytest
from omegaconf import OmegaConf

import openlm as api
from data_modules import InstanceDataModule
from openlm.configuration import keys
from openlm.configuration.composer import OPTION_GROUPS, compose, conf_folder, options
from openlm.core.building import locate
from openlm.core.settings import declarations
from openlm.learn.optimizer import OptimizerSettings
from openlm.networks.mlp import MLP
from openlm.runs.tracking import Tracking
from openlm.tasks.coloring.task import Coloring
from tests.helpers import ROOT

CHOICES = [{group: name} for group in OPTION_GROUPS for name in options(group)]
COMBINED = [
    {"task": "sat", "model": "mlp_256", "objective": "ppo"},
    {"experiment": "paper", "model": "mlp_8", "task.window": 3},
    {"experiment": "sat_table", "task": "coloring", "seed": 5},
]


def test_the_options_are_all_the_files():
    assert len(CHOICES) == len(list(conf_folder().glob("*/*.yaml")))


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_the_composer_and_hydra_agree_on_every_option(command):
    with hydra.initialize_config_dir(str(conf_folder()), version_base="1.3"):
        for choice in [{}, *CHOICES, *COMBINED]:
            if command == "train" and "solver" in choice:
                continue
            theirs = hydra.compose(command, [f"{key}={value}" for key, value in choice.items()])
            assert compose(command, choice) == OmegaConf.to_container(theirs, resolve=True), choice


def owners(settings, command):
    """Each group of a configuration, with the class that declares its keys."""
    fixed = {
        "trainer": keys.TrainerKeys,
        "optimizer": OptimizerSettings,
        "logger": Tracking,
        "model": MLP,
    }
    yield {k: v for k, v in settings.items() if k not in keys.GROUPS}, keys.TOP_LEVEL[command]
    for group in keys.GROUPS.keys() & settings.keys():
        values = dict(settings[group])
        if group == "model" and "_target_" in values:
            values.pop("depth", None)  # a task's wish, which reaches only a network that has one
        yield values, locate(values.pop("_target_")) if "_target_" in values else fixed[group]


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_every_key_of_every_file_is_declared(choice):
    command = "evaluate" if "solver" in choice else "train"
    for values, kind in owners(compose(command, choice), command):
        assert values.keys() <= declarations(kind).keys()


@pytest.mark.parametrize(
    "choice", [one for one in CHOICES if one.keys() & {"task", "solver", "objective"}], ids=str
)
def test_a_file_repeats_the_declared_defaults(choice):
    ((group, name),) = choice.items()
    if name in ("deepseek_r1", "gpt_oss_20b"):  # these two choose values for solver=llm
        name = "llm"
    choice = {group: name.removesuffix("_wide")}
    if f"{name}_mlp" in options("experiment"):  # the class has what old ckpt files lack
        choice = {"experiment": f"{name}_mlp"}
    values = compose("evaluate", choice)[group]
    parameters = inspect.signature(locate(values.pop("_target_"))).parameters
    for key in values.keys() - {"parts", "extra_body"}:
        value = tuple(values[key]) if isinstance(values[key], list) else values[key]
        assert value == parameters[key].default, key


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_the_default_configuration_repeats_the_declared_defaults(command):
    for values, kind in owners(compose(command, {}), command):
        parameters = inspect.signature(kind).parameters
        unlike = {key for key in values if values[key] != parameters[key].default}
        # A list stands for a tuple, and an interpolation for null.
        allowed = {InstanceDataModule: {"curve_lengths", "test_seed"}, Tracking: {"tags"}}
        assert unlike == allowed.get(kind, set())


def test_a_subclass_that_changes_a_default_keeps_the_declaration():
    @dataclass(frozen=True)
    class Mine(Coloring):
        tries: int = 9
        name = "mine"

    assert Mine.policy_fields == ("features", "stay", "picks")
    with pytest.raises(api.InputError, match=r"task\.tries must be a whole number from 1 to"):
        Mine(tries=0)


def test_the_reference_page_is_up_to_date():
    for name, text in runpy.run_path(ROOT / "docs/write_reference.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run python docs/write_reference.py"
