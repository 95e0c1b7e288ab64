"""`model=attention`: an encoder of points in the plane, and a decoder that points at the next."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from openlm.core.errors import InputError
from openlm.core.network import Network
from openlm.core.settings import Setting, check_values

_GEOMETRY = 14  # the features that `_Geometry.of` gives each node
_PAIR_FEATURES, _PAIR_WIDTH = 5, 8
_PRIOR = 2.5  # a node's chance begins in proportion to its distance to the minus this


@dataclass(frozen=True)
class Nodes:
    """The description that `model=attention` encodes. Node 0 is where the routes begin.

    Attributes:
        points: float [rows, nodes, 2], in any unit.
        features: float32 [rows, nodes, any]; at most as many as a state has.
        present: bool [rows, nodes], false for padding. None if there is none.
        partners: int64 [rows, nodes]: the node that one is at after choosing each. None if that
            is always the chosen node.
    """

    points: Tensor
    features: Tensor
    present: Tensor | None = None
    partners: Tensor | None = None


@dataclass(frozen=True)
class Position:
    """The `state` of an observation for `model=attention`, whose operators are the nodes.

    Attributes:
        here: int64 [rows]: the node that the route is at.
        is_open: bool [rows, nodes]: those that are yet to be visited.
        home: int64 [rows]: the node at which the route is to end. None if that never varies.
    """

    here: Tensor
    is_open: Tensor
    home: Tensor | None = None


class Encoding(NamedTuple):
    """The first four are looked up by the node that a route is at, or is to end at."""

    heres: Tensor  # [rows, nodes, width]
    homes: Tensor  # [rows, nodes, width]
    affinity: Tensor  # [rows, nodes, nodes]: the part of a logit that no state changes
    nearness: Tensor  # [rows, nodes, nodes]: the weights with which open nodes are summed
    keys: Tensor  # [rows, width, nodes]
    values: Tensor  # [rows, nodes, width]


class Attention(Network):
    """A transformer reads the nodes once. A decision then costs two products with all of them.

    It sees distances only in units of the usual spacing of the nodes, so a policy carries over to
    other sizes and scales.
    """

    name = "attention"

    def __init__(
        self,
        features: int,
        outputs: int,
        hidden_dim: Annotated[int, Setting("The width of a node.", low=1, high=4096)] = 64,
        blocks: Annotated[int, Setting("The encoder's layers.", low=0, high=64)] = 3,
        heads: Annotated[int, Setting("The heads of each layer.", low=1, high=64)] = 4,
        decoder_dim: Annotated[int, Setting("The width of a decision.", low=1, high=4096)] = 32,
        prior: Annotated[
            bool, Setting("Whether attention and choices favour near nodes from the start.")
        ] = True,
    ) -> None:
        super().__init__()
        check_values(Attention, locals(), "model")
        if hidden_dim % heads:
            raise InputError(
                f"model.hidden_dim must be a multiple of model.heads, which is {heads}"
            )
        self.features, self.heads, self.prior = features, heads, prior
        self.embed = nn.Linear(_GEOMETRY + features, hidden_dim)
        self.blocks = nn.ModuleList(_Block(hidden_dim, heads) for _ in range(blocks))
        self.norm = nn.LayerNorm(hidden_dim)
        self.project = nn.Linear(hidden_dim, 4 * decoder_dim)
        self.pair_hidden = nn.Linear(_PAIR_FEATURES, _PAIR_WIDTH)
        self.pair_score = nn.Linear(_PAIR_WIDTH, 1, bias=False)
        self.embed_state = nn.Linear(features, decoder_dim, bias=False)
        self.query = nn.Linear(decoder_dim, decoder_dim)

    def encode(self, nodes: Nodes) -> Encoding:
        if not isinstance(nodes, Nodes) or nodes.features.shape[-1] > self.features:
            raise InputError(
                "model=attention takes openlm.tasks.Nodes as a description, with at "
                f"most the {self.features} features of network_shape"
            )
        with torch.autocast(nodes.points.device.type, enabled=False):
            geometry = _Geometry.of(nodes)
        own = pad(nodes.features, (0, self.features - nodes.features.shape[-1]))
        hidden = self.embed(torch.cat([geometry.features, own], -1))
        bias = geometry.attention_bias(self.heads, self.prior)
        for block in self.blocks:
            hidden = block(hidden, bias)
        heres, homes, keys, values = self.project(self.norm(hidden)).chunk(4, -1)

        pairs = geometry.pair_features()
        weight, offset = self.pair_hidden.weight, self.pair_hidden.bias[:, None]
        learned = self.pair_score.weight @ (weight @ pairs.flatten(1)).add_(offset).relu_()
        affinity = 2 * learned.view_as(pairs[0]).float()
        if self.prior:
            affinity = affinity - _PRIOR * pairs[0]
        nearness = (affinity.detach() / 2).clamp(-15, 15).exp()
        keys = keys.mT * keys.shape[-1] ** -0.5
        heres, homes, keys, values = (x.contiguous() for x in (heres, homes, keys, values))
        return Encoding(heres, homes, affinity, nearness, keys, values)

    def forward(self, features: Tensor, encoding: Encoding, state: Position) -> Tensor:
        """Logits [rows, states, nodes], from `features` [rows, states, features]."""
        rows, nodes = encoding.heres.shape[:2]
        firsts = torch.arange(0, rows * nodes, nodes, device=features.device)[:, None]

        def at(table: Tensor, index: Tensor) -> Tensor:
            return table.flatten(0, 1).index_select(0, index).view(rows, -1, table.shape[-1])

        here = (firsts + state.here).flatten()
        weights = at(encoding.nearness, here).mul_(state.is_open)
        weights = weights.div_(weights.sum(-1, keepdim=True).add_(1e-12))
        query = torch.bmm(weights, encoding.values).add_(at(encoding.heres, here))
        query = query.add_(self.embed_state(features))
        if state.home is not None:
            query = query.add_(at(encoding.homes, (firsts + state.home).flatten()))
        query = query + self.query(query.relu())
        return torch.bmm(query, encoding.keys).float().add_(at(encoding.affinity, here))


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, hidden: Tensor, bias: Tensor) -> Tensor:
        projected = self.project(self.first_norm(hidden)).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype))
        hidden = hidden + self.merge(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed(self.second_norm(hidden))


@dataclass(frozen=True)
class _Geometry:
    """All lengths are in units of the usual distance from a node to its second nearest."""

    distances: Tensor  # [rows, nodes, nodes]
    spacing: Tensor  # [rows, nodes]: that distance for each node, as its logarithm
    present: Tensor
    partners: Tensor
    features: Tensor  # [rows, nodes, _GEOMETRY]

    @classmethod
    def of(cls, nodes: Nodes) -> "_Geometry":
        rows, count, _ = nodes.points.shape
        numbers = torch.arange(count, device=nodes.points.device).expand(rows, -1)
        present = numbers >= 0 if nodes.present is None else nodes.present
        partners = numbers if nodes.partners is None else nodes.partners

        def mean(values: Tensor) -> Tensor:
            return (values * present).sum(-1, keepdim=True) / present.sum(1, keepdim=True)

        points = nodes.points.permute(2, 0, 1)
        points = ((points - mean(points)) * present).float()
        extent = points.abs().amax((0, 2))[:, None].clamp(min=1e-20)
        x, y = points / extent
        distances = torch.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None])
        others = torch.where(present[:, None], distances, 4.0)
        others = pad(others, (0, max(0, 3 - count)), value=4.0)
        spacing = (others.topk(3, largest=False).values[..., 2] + 0.002).log()
        usual = mean(spacing)
        unit = usual.exp()
        x, y, distances, spacing = x / unit, y / unit, distances / unit[..., None], spacing - usual

        home = distances[:, 0]
        sideways = (x * y[:, :1] - y * x[:, :1]) / (torch.hypot(x[:, :1], y[:, :1]) + 1)
        places = torch.stack([x, y, home - mean(home), sideways, home], -1)
        own = torch.cat([1.5 * _squashed(places / 2), spacing[..., None]], -1)
        tie = distances.gather(2, partners[..., None])
        other_end = own.gather(1, partners[..., None].expand_as(own))
        is_tied = (partners != numbers)[..., None]
        features = torch.cat([own, other_end * is_tied, tie.log1p(), 2.0 * is_tied], -1)
        return cls(distances, spacing, present, partners, features)

    def attention_bias(self, heads: int, prefers_near: bool) -> Tensor:
        """The heads look ever further. The second looks around a node's partner."""
        absent = torch.where(self.present, 0.0, -1e9)[:, None, None]
        if not prefers_near:
            return absent
        slopes = torch.logspace(0.2, -1.2, heads, device=absent.device)[:, None, None]
        bias = self.distances[:, None] * -slopes
        if heads > 1:
            bias[:, 1] = bias[:, 1].gather(1, self.partners[..., None].expand_as(self.distances))
        return bias.add_(absent)

    def pair_features(self) -> Tensor:
        """[_PAIR_FEATURES, rows, from, to]."""
        logs = (self.distances + 0.1).log()
        home = self.distances[:, 0]
        is_first = (torch.arange(home.shape[1], device=home.device) == 0).float()
        outward = _squashed(home[:, None] - home[..., None])
        columns = logs, outward, self.spacing[:, None], is_first, is_first[:, None]
        return torch.stack([column.expand_as(logs) for column in columns])


def _squashed(values: Tensor) -> Tensor:
    return values.abs().log1p().copysign(values)
