"""Filling a ckpt's table, for `runs/tables.py` to keep."""

from pathlib import Path
from typing import cast

import torch

from openlm.core.task import TASKS
from openlm.kernels.named_features import definitions_of
from openlm.runs import ckpt, reuse
from openlm.runs.tables import Table
from openlm.search.policy_table import plain_network
from openlm.search.weights import Tabulating


def tabulate(path: Path, task_name: str) -> Table | None:
    """None if the network or a feature is the user's, whose code could change unseen."""
    trained = ckpt.load(path)
    task = reuse.as_trained(TASKS.find(task_name, built_in=True)(), trained.task)
    fields = {name: getattr(task, name) for name in task.policy_fields}
    if plain_network(trained.network) is None or definitions_of(fields["features"]):
        return None
    return Table(
        fields, cast(Tabulating, task).kernel_weights(trained.network, torch.device("cpu"))
    )
