"""Many searches over nogoods at once, in the CUDA kernel."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from openlm.core.noise import Noise
from openlm.kernels.driver import Rows, drive
from openlm.kernels.nogoods import layout, searches
from openlm.kernels.nogoods.indexed import Values
from openlm.kernels.nogoods.layout import BEST_STEP, KEPT, LAST_MOVE, SearchStates, Tape
from openlm.kernels.nogoods.searches import Plan
from openlm.search import gpu
from openlm.search.problems import NogoodBatch

SOURCE = Path(__file__).with_name("search.cu")


class Wave:
    """Searches whose states are on the batch's device."""

    def __init__(
        self, problems: NogoodBatch, plan: Plan, settings: dict[str, NDArray], tape: Tape[Tensor]
    ) -> None:
        self.problems, self.plan, self.tape = problems, plan, tape
        self._limits = settings["limits"]
        device = problems.device
        given = {name: self._on_device(x) for name, x in settings.items()}
        zeros = {
            name: torch.zeros(len(problems), *shape, dtype=getattr(torch, dtype), device=device)
            for name, (shape, dtype) in layout.state_arrays(plan.indexed, plan.policy.kind).items()
        }
        value = problems.first_values(Noise(given["choice_keys"]).fork("task"))
        self.states = SearchStates(**given, value=value, **zeros)
        arrays = "by_count", "packed_weights", "level_starts", "hints"
        self._policy = {name: self._on_device(getattr(plan.policy, name)) for name in arrays}

    def run(self, may_finish_on_cpu: bool) -> tuple[Values, NDArray]:
        """Each search's best values and its counters."""
        states, budget = self.states, self.problems.budget
        rows = np.arange(len(self.problems))
        fewest = gpu.fewest_searches() if may_finish_on_cpu else 1
        first_slice = self.plan.indexed.first_slice(len(rows))
        rows, made = drive(self.advance, rows, first_slice, budget, fewest=fewest)
        if len(rows):
            self._finish_on_cpu(self._on_device(rows), made)
        moved_since = states.history[..., LAST_MOVE] > states.counters[:, BEST_STEP, None]
        best = torch.where(moved_since, states.history[..., KEPT].short(), states.value)
        return best.cpu().numpy(), states.counters.cpu().numpy()

    def advance(self, rows: Rows, until: int) -> tuple[Rows, bool]:
        indexed, policy, named = self.plan
        device = self.problems.device
        choices = policy.picks * indexed.most_moves + policy.stay
        state = self.states._asdict()
        del state["weighted"]
        gpu.kernel_for(SOURCE, named)(
            warps=len(rows),
            until=until,
            kind=policy.kind,
            noise=policy.noise,
            walk=policy.walk,
            stay=policy.stay,
            picks=policy.picks,
            network_size=policy.packed_weights.shape[1],
            levels=len(policy.level_starts),
            most_variables=indexed.most_variables,
            most_literals=indexed.most_literals,
            most_nogoods=indexed.most_nogoods,
            most_choices=choices,
            tree_size=self.states.tree.shape[1],
            records=int(len(self.tape.sizes) > 0),
            rows=self._on_device(rows),
            has_hints=int(len(policy.hints) > 0),
            moves=torch.empty(len(rows), choices, 3, dtype=torch.int32, device=device),
            weights=torch.empty(len(rows), choices, dtype=torch.float32, device=device),
            **self._policy,
            **{f"tape_{name}": x for name, x in self.tape._asdict().items()},
            **self.problems.arrays_on(device)._asdict(),
            **state,
        )
        return searches.status_of(self.states.counters.cpu().numpy(), self._limits, rows)

    def _finish_on_cpu(self, rows: Tensor, made: int) -> None:
        moved = SearchStates(*(x[rows].cpu().numpy() for x in self.states))
        searches.run(self.plan, moved, self.plan.blank_tape(0), self.problems.budget, made)
        for whole, own in zip(self.states, moved, strict=True):
            whole[rows] = self._on_device(own)

    def _on_device(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self.problems.device)
