"""A network that is an operator on a graph: it updates every node from its neighbours."""

from typing import Annotated

import torch
from torch import Tensor, nn

from openlm.core.errors import InputError
from openlm.core.network import Edges, Network, Output
from openlm.core.settings import Setting, check_values

_BARRED = -1e30
_REDUCTIONS = {"min": "amin", "sum": "sum", "mean": "mean"}

# float [nodes, hidden_dim], and bool [nodes]: whether a message has come
Memory = tuple[Tensor, Tensor]


class MessagePassing(Network):
    """Gives a logit for each edge. A node with a feature above 0 is a source: it holds zeros.

    An edge's message is a small ReLU network of its tail's numbers and its own. With `residual`,
    that is at least 0 and is added to the tail's numbers. A node sends nothing until it has heard.
    """

    name = "message_passing"

    def __init__(
        self,
        features: int,
        outputs: int,
        hidden_dim: Annotated[int, Setting("The numbers that a node holds.", low=1, high=4096)] = 1,
        message_dim: Annotated[
            int, Setting("The width of the network that makes a message.", low=1, high=4096)
        ] = 16,
        aggregation: Annotated[
            str, Setting("How a node combines its messages.", choices=_REDUCTIONS)
        ] = "min",
        bias: Annotated[bool, Setting("Whether that network's layers have biases.")] = False,
        residual: Annotated[
            bool, Setting("Whether a message is added to its tail's numbers.")
        ] = True,
        edge_features: Annotated[int, Setting("The features of an edge.", low=1, high=4096)] = 1,
    ) -> None:
        super().__init__()
        check_values(MessagePassing, locals(), "model")
        self.message = nn.Sequential(
            nn.Linear(hidden_dim + edge_features, message_dim, bias),
            nn.ReLU(),
            nn.Linear(message_dim, hidden_dim, bias),
        )
        self.score = nn.Linear(hidden_dim, outputs, bias=False)

    def forward(
        self, features: Tensor, edges: Edges | None = None, memory: Memory | None = None
    ) -> Output:
        if edges is None or edges.features is None:
            raise InputError("model=message_passing needs a task whose observations have edges")
        is_source = features[:, 0] > 0
        hidden, heard = memory or (
            features.new_zeros(len(features), self.score.in_features),
            is_source,
        )
        sent = hidden.index_select(0, edges.tails)
        sends = heard.index_select(0, edges.tails)
        message = self.message(torch.cat([sent, edges.features], 1)).float()
        if self.settings["residual"]:
            message = sent + message.abs()
        logits = self.score(message).float()

        # A message that is not sent goes to a spare node.
        heads = torch.where(
            sends & ~is_source.index_select(0, edges.heads), edges.heads, len(hidden)
        )
        reduction = _REDUCTIONS[str(self.settings["aggregation"])]
        gathered = message.new_zeros(len(hidden) + 1, hidden.shape[1]).scatter_reduce(
            0, heads[:, None].expand_as(message), message, reduction, include_self=False
        )
        gathered = gathered[:-1]
        if reduction == "amin":  # a node's numbers never rise again, so they cannot oscillate
            gathered = torch.where(heard[:, None] & (hidden < gathered), hidden, gathered)
        heard = torch.cat([heard, heard[:1]]).index_fill(0, heads, True)[:-1]
        return Output(logits.masked_fill(~sends[:, None], _BARRED), (gathered, heard))
