"""The text of docs/settings.md, from the settings' declarations."""

import inspect
import json
from collections.abc import Iterator

from openlm.configuration import keys
from openlm.configuration.composer import compose, options
from openlm.core.building import locate
from openlm.core.settings import Declaration, declarations
from openlm.evaluation.splits import Splits
from openlm.files.graph_settings import GraphSettings
from openlm.learn.optimizer import OptimizerSettings
from openlm.networks.additive import Additive
from openlm.networks.attention import Attention
from openlm.networks.message_passing import MessagePassing
from openlm.networks.mlp import MLP
from openlm.networks.residual import Residual
from openlm.networks.terms import Terms
from openlm.networks.transformer import Transformer
from openlm.routing.task import Routing
from openlm.runs.tracking import Tracking
from openlm.search import SearchTask

_INTRODUCTION = """# Settings

This page lists every key. Give one on the command line as `task.window=3`, or from Python as
`settings={"task.window": 3}`. A task's or an experiment's file in `conf/` may choose other defaults
than these, and `python train.py task=sat --cfg job` prints the values that a run would use. A key
that you give and that nothing reads gets a warning. Evaluation takes those marked † from the ckpt.

The page is written by `python docs/write_reference.py`."""


def page() -> str:
    sections = [_INTRODUCTION]
    for title, prefix, kind, inherited in _sections():
        own = {name: one for name, one in declarations(kind).items() if name not in inherited}
        defaults = inspect.signature(kind).parameters
        rows = [_row(prefix + name, defaults[name].default, one) for name, one in own.items()]
        if rows:
            header = "| key and default | meaning |\n| --- | --- |"
            sections.append("\n".join([f"## {title}", "", header, *rows]))
    return "\n\n".join(sections) + "\n"


def _sections() -> Iterator[tuple[str, str, type, set[str]]]:
    """Each has a title, its keys' prefix, their class, and the names that an earlier one lists."""
    common = set(declarations(keys.CommonKeys))
    yield "Training and evaluating", "", keys.CommonKeys, set()
    yield "Training only", "", keys.TrainKeys, common
    yield "Evaluating only", "", keys.EvaluateKeys, common
    yield "Data", "data.", Splits, set()
    yield "Trainer", "trainer.", keys.TrainerKeys, set()
    yield "Optimiser", "optimizer.", OptimizerSettings, set()
    yield "Logger", "logger.", Tracking, set()
    yield "model=mlp_8 to mlp_256", "model.", MLP, set()
    yield "model=message_passing", "model.", MessagePassing, set()
    yield "model=additive", "model.", Additive, set()
    yield "model=residual", "model.", Residual, set()
    yield "model=terms", "model.", Terms, set()
    yield "model=attention", "model.", Attention, set()
    yield "model=transformer", "model.", Transformer, set()
    yield "task=tsp, cvrp", "task.", Routing, set()
    yield "Every task on the search engine", "task.", SearchTask, set()
    yield "Every task on graphs", "task.", GraphSettings, set()
    for group in ("task", "objective", "solver"):
        names: dict[type, list[str]] = {}
        for name in options(group):
            kind = locate(compose("evaluate", {group: name})[group]["_target_"])
            if isinstance(kind, type):
                names.setdefault(kind, []).append(name)
        for kind, own in names.items():
            bases = (
                base for base in (SearchTask, GraphSettings, Routing) if issubclass(kind, base)
            )
            inherited = {name for base in bases for name in declarations(base)}
            yield f"{group}={', '.join(own)}", f"{group}.", kind, inherited


def _row(key: str, default: object, declared: Declaration) -> str:
    setting = declared.setting
    meaning = setting.help
    if setting.shapes_policy:
        meaning += " †"
    shown = json.dumps(default, default=lambda _: {}, separators=(",", ":")).strip('"')
    allowed = _allowed(declared)
    return f"| `{key}={shown}` | {meaning}{f' ({allowed})' if allowed else ''} |"


def _allowed(declared: Declaration) -> str:
    low, high = declared.setting.low, declared.setting.high
    if low is None:
        return ", ".join(declared.setting.choices)
    return f"≥{low:,}" if high is None or high > 1e12 else f"{low:,}..{high:,}"
