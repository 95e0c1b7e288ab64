"""`solver=dijkstra`."""

import torch
from torch import Tensor

from openlm.core.batch import Batch, Context
from openlm.core.solver import Solver
from openlm.tasks.shortest_path.graphs import Graphs
from openlm.tasks.shortest_path.verifier import dijkstra


class Dijkstra(Solver):
    """SciPy's, in one call for the whole batch."""

    task_name = "shortest_path"

    def solve(self, context: Context, batch: Batch[Graphs]) -> Tensor:
        return torch.from_numpy(dijkstra(batch.instances)[1])
