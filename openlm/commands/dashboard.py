"""`openlm dashboard`: the W&B workspace of an OpenXOR project, as code."""

from argparse import Namespace
from typing import Any

from openlm.core.errors import InputError, import_extra
from openlm.runs.wandb_runs import LENGTH, STEP, wandb_mode

_CURVES = (
    "train/loss",
    "val/exact_accuracy",
    "train/instances_per_second",
    "train/lr",
    "train/entropy",
    "train/gradient_norm",
)
_BY_LENGTH = "by_length/exact_accuracy"
_RESULTS = ("test/exact_accuracy", "test/checkpoint_accuracy", "test/target_accuracy")
_SWEPT = ("model.hidden_dim", "data.length", "data.density")


def workspace(entity: str, project: str) -> Any:
    spaces = import_extra("wandb_workspaces.workspaces", "dashboard", "openlm dashboard")
    panels = import_extra("wandb_workspaces.reports.v2", "dashboard", "openlm dashboard")
    score = panels.SummaryMetric(_RESULTS[0])
    sections = {
        "Results": [panels.BarPlot(title=key, metrics=[key]) for key in _RESULTS],
        "Training": [panels.LinePlot(title=key, x=STEP, y=[key]) for key in _CURVES],
        "Length": [panels.LinePlot(title=_BY_LENGTH, x=LENGTH, y=[_BY_LENGTH], log_x=True)],
        "Sweep": [
            panels.ScatterPlot(title=f"exact accuracy against {key}", x=panels.Config(key), y=score)
            for key in _SWEPT
        ],
        "Rollouts": [panels.MediaBrowser(title="a rollout", media_keys=["rollout"])],
    }
    parts = [spaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items()]
    return spaces.Workspace(entity=entity, project=project, name="OpenLM", sections=parts)


def main(args: Namespace) -> int:
    dashboard = workspace(args.entity, args.project)
    if args.dry_run:
        for section in dashboard.sections:
            print(f"{section.name}: {', '.join(panel.title for panel in section.panels)}")
        return 0
    if wandb_mode() != "online":
        raise InputError("a dashboard needs W&B online: set WANDB_API_KEY, or run `wandb login`")
    try:
        print(dashboard.save().url)
    except Exception as error:
        raise InputError(f"W&B did not save the dashboard: {error}") from error
    return 0
