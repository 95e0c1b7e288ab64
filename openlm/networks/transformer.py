"""`model=transformer`: it reads a sequence, and then writes one operator for each of its tokens."""

from typing import Annotated, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from openlm.core.errors import InputError
from openlm.core.network import Network, Output
from openlm.core.sequences import Tokens
from openlm.core.settings import Setting, check_values


class Transformer(Network):
    """An encoder and a causal decoder, whose input at step t is token t's encoding and its state.

    Attention fades linearly with distance, at another rate in each head (ALiBi), which carries
    over to longer sequences best. In the encoder, half the heads look back and half look ahead.
    """

    name = "transformer"

    def __init__(
        self,
        features: int,
        outputs: int,
        hidden_dim: Annotated[int, Setting("The width of a token.", low=4, high=4096)] = 64,
        blocks: Annotated[int, Setting("The encoder's layers.", low=0, high=64)] = 2,
        decoder_blocks: Annotated[int, Setting("The decoder's layers.", low=1, high=64)] = 1,
        heads: Annotated[int, Setting("The heads of each layer.", low=2, high=64)] = 4,
    ) -> None:
        super().__init__()
        check_values(Transformer, locals(), "model")
        if heads % 2 or hidden_dim % heads or hidden_dim == heads:
            raise InputError("model.heads must be even, and model.hidden_dim a larger multiple")
        self.embed, self.embed_state = (nn.Linear(features, hidden_dim) for _ in range(2))
        self.encoder = nn.ModuleList(_Block(hidden_dim, heads) for _ in range(blocks))
        self.decoder = nn.ModuleList(_Block(hidden_dim, heads) for _ in range(decoder_blocks))
        self.head = nn.Sequential(nn.LayerNorm(hidden_dim), nn.Linear(hidden_dim, outputs))

    def encode(self, tokens: Tokens) -> Tensor:
        if not isinstance(tokens, Tokens):
            raise InputError("model=transformer takes openlm.tasks.Tokens as a description")
        hidden = self.embed(tokens.features)
        for block in self.encoder:
            hidden = cast(_Block, block).both_ways(hidden, tokens.present)
        return hidden

    def forward(
        self, features: Tensor, encoding: Tensor, memory: tuple[Tensor, ...] | None = None
    ) -> Output:
        """One step of [rows, tries]. The memory holds each layer's keys and values so far."""
        step = 0 if memory is None else memory[0].shape[-2]
        hidden = (encoding[:, step, None] + self.embed_state(features)).flatten(0, 1)[:, None]
        kept = []
        for number, block in enumerate(self.decoder):
            hidden, seen = block(hidden, None if memory is None else memory[number].flatten(0, 1))
            kept.append(seen.unflatten(0, features.shape[:2]))
        return Output(self.head(hidden).view(*features.shape[:2], -1), tuple(kept))

    def forward_sequence(self, features: Tensor, encoding: Tensor) -> Tensor:
        """The logits of all steps at once, given the `features` [rows, steps, any] of each."""
        hidden = encoding + self.embed_state(features)
        for block in self.decoder:
            hidden, _ = block(hidden, None)
        return self.head(hidden)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, hidden: Tensor, earlier: Tensor | None) -> tuple[Tensor, Tensor]:
        """Causal. Also the keys and values [rows, 2, heads, steps, any], with the `earlier`."""
        first = 0 if earlier is None else earlier.shape[-2]
        queries, seen = _with_distance(self._projected(hidden), self.heads, first)
        if earlier is not None:
            seen = torch.cat([earlier, seen], -2)
        return self._finish(hidden, _attend(queries, seen, is_causal=earlier is None)), seen

    def both_ways(self, hidden: Tensor, present: Tensor) -> Tensor:
        back, ahead = self._projected(hidden).chunk(2, 2)
        halves = []
        for projected, is_there in ((back, present), (ahead.flip(3), present.flip(1))):
            queries, seen = _with_distance(projected, self.heads // 2, 0, is_there)
            halves.append(_attend(queries, seen, is_causal=True))
        return self._finish(hidden, torch.cat([halves[0], halves[1].flip(2)], 1))

    def _projected(self, hidden: Tensor) -> Tensor:
        """[rows, 3, heads, steps, any]."""
        projected = self.project(self.first_norm(hidden)).unflatten(-1, (3, self.heads, -1))
        return projected.permute(0, 2, 3, 1, 4).float()

    def _finish(self, hidden: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + self.merge(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed(self.second_norm(hidden))


def _with_distance(
    projected: Tensor, heads: int, first: int, present: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The queries, and the keys with the values.

    Among earlier keys, a penalty on distance is a bonus on position. It takes the place of the last
    number of each key, so that no table of all distances is needed.
    """
    queries, keys, values = projected.unbind(1)
    device, steps, width = keys.device, keys.shape[2], keys.shape[3]
    slopes = torch.logspace(-2.5, -5.5 if heads < 3 else -8, heads, base=2, device=device)
    if present is None:
        bonus = slopes[:, None] * torch.arange(first, first + steps, device=device)
    else:
        bonus = torch.where(present[:, None], slopes[:, None] * present.cumsum(1)[:, None], -1e4)
    queries = torch.cat([queries[..., 1:] * width**-0.5, torch.ones_like(queries[..., :1])], -1)
    keys = torch.cat([keys[..., 1:], bonus[..., None].expand_as(keys[..., :1])], -1)
    return queries, torch.stack([keys, values], 1)


def _attend(queries: Tensor, seen: Tensor, is_causal: bool) -> Tensor:
    with torch.autocast(queries.device.type, enabled=False):  # bfloat16 cannot tell positions apart
        return scaled_dot_product_attention(
            queries, seen[:, 0], seen[:, 1], is_causal=is_causal, scale=1
        )
