"""Filling the policy's table. On a GPU, the dozen small operations of that are one graph."""

from collections.abc import Callable, Hashable
from functools import partial

import torch
from torch import Tensor

from openlm.core import clock
from openlm.core.network import Policy
from openlm.cuda import paths
from openlm.cuda.graph import Graph
from openlm.networks.mlp import MLP, is_plain_mlp
from openlm.tasks.openxor.observation import Observer

_WHAT = "Filling the table"


def fill_table(observer: Observer, policy: Policy, device: torch.device, sample: bool) -> Tensor:
    """float32: the probability of NOP for each observation. A greedy policy's is 0 or 1.

    The next call may overwrite the result.
    """
    fill = partial(_nop_shares, observer, policy, device, sample)
    may_replay = paths.cuda_paths_apply(device) and not (
        paths.current().in_graph or torch.is_grad_enabled()
    )
    # Only our own network is known to compute the same from the same weights every time.
    if not (may_replay and type(policy) is MLP and is_plain_mlp(policy)):
        return fill()
    weights = tuple((weight.data_ptr(), weight.shape) for weight in policy.parameters())
    modes = torch.is_inference_mode_enabled(), torch.is_autocast_enabled(device.type)
    key = observer, sample, weights, modes
    kept = paths.current().kept_graphs.get(_WHAT)
    if isinstance(kept, _ReplayedTable) and kept.key == key:
        return kept.refill(fill)
    table = fill()
    paths.current().kept_graphs[_WHAT] = _ReplayedTable(key, table)
    return table


def _nop_shares(observer: Observer, policy: Policy, device: torch.device, sample: bool) -> Tensor:
    logits = policy(observer.table(device))
    if not sample:
        return torch.lt(*logits.unbind(-1)).logical_not_().float()  # as `choose` breaks a tie
    shares = logits.softmax(-1)
    return shares[:, 0] / shares.sum(-1)


class _ReplayedTable:
    """A table that is filled again and again from the weights at the same addresses."""

    def __init__(self, key: Hashable, table: Tensor) -> None:
        self.key, self.table = key, table
        self._graph = Graph(table.device)

    def refill(self, fill: Callable[[], Tensor]) -> Tensor:
        graph = self._graph

        def work() -> None:
            self.table.copy_(fill())

        if graph.obstacle is not None:
            paths.say_once(f"{_WHAT} is not replayed: {graph.obstacle}")
            work()
        elif graph.captured:
            graph.replay()
            paths.note("replay", _WHAT)
        elif graph.warm:
            self._capture_and_check(work)
        else:
            graph.warm_up(work)
        return self.table

    def _capture_and_check(self, work: Callable[[], None]) -> None:
        try:
            with clock.untimed():
                self._graph.capture(work)
                self.table.fill_(-1)
                self._graph.replay()
                replayed = self.table.clone()
                work()
                if not torch.allclose(replayed, self.table, atol=1e-5, equal_nan=True):
                    raise paths.DisagreementError
        except Exception as error:
            paths.warn_of(f"{_WHAT}'s replay", error)
            self._graph.obstacle = "its replay failed"
            work()
