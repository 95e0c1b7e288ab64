"""What the policy sees: facts of the instance, and nothing that a solver computed."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import Instances, padded

MAX_TABLE = 2**16  # observations; past this, running the network on the states is cheaper


@dataclass(frozen=True)
class Facts:
    """Observations of one shape, as integers."""

    accumulator: Tensor
    words: Tensor  # [..., window]: from the current word on, and zero past the end
    required: Tensor  # by the next constraint
    distance: Tensor  # operators until it, counting this one; window + 1 means "farther"
    progress: Tensor  # float: position / n


@dataclass(frozen=True)
class Observer:
    """Which facts are seen, and how they become features or a row of the table.

    A table row's number is, from the most significant part: the accumulator, the required value
    and the distance (where seen), and the window with the current word lowest.
    """

    window: int
    word_bits: int
    see_constraint: bool
    see_position: bool
    mask_window: bool

    @property
    def feature_count(self) -> int:
        constraint = self.word_bits + self.window + 1 if self.see_constraint else 0
        return (1 + self.window) * self.word_bits + constraint + self.see_position

    @property
    def table_size(self) -> int:
        situations = 2**self.word_bits * (self.window + 1) if self.see_constraint else 1
        return int(2 ** ((1 + self.window) * self.word_bits) * situations)

    @property
    def tabulable(self) -> bool:
        return not self.see_position and self.table_size <= MAX_TABLE

    def look(
        self,
        instances: Instances,
        row: Tensor,
        index: Tensor,
        stretch: Tensor,
        accumulator: Tensor,
    ) -> Facts:
        """The facts before operator `index` (from 0), which is in `stretch`. Shapes broadcast."""
        row, index, stretch, accumulator = torch.broadcast_tensors(row, index, stretch, accumulator)
        ahead = index[..., None] + torch.arange(self.window, device=index.device)
        words = instances.bits[row[..., None], ahead.clamp(max=instances.width - 1)]
        return Facts(
            accumulator=accumulator,
            words=words * (ahead < instances.width),
            required=instances.values[row, stretch],
            distance=(instances.positions[row, stretch] - index).clamp_(1, self.window + 1),
            progress=index / instances.lengths[row],
        )

    def look_at_columns(self, instances: Instances, index: Tensor, accumulator: Tensor) -> Facts:
        """As `look`, for int64 `index` [rows, any], whose stretches it finds."""
        stretch = torch.searchsorted(instances.positions, index.int().contiguous(), right=True)
        row = torch.arange(len(instances), device=index.device)[:, None]
        last = instances.positions.shape[1] - 1
        return self.look(instances, row, index, stretch.clamp_(max=last), accumulator)

    def features(self, facts: Facts) -> Tensor:
        """float32 [..., feature_count]: bits as -1 and 1, the distance one-hot, the progress."""
        offsets = torch.arange(self.window + 1, device=facts.words.device)
        words = facts.words
        if self.mask_window:
            words = words * (offsets[:-1] < facts.distance[..., None])
        seen = [facts.accumulator[..., None], words]
        if self.see_constraint:
            seen.append(facts.required[..., None])
        bits = torch.cat(seen, -1)
        if self.word_bits > 1:
            shifts = torch.arange(self.word_bits, dtype=torch.uint8, device=bits.device)
            bits = (bits[..., None] >> shifts & 1).flatten(-2)
        parts = [bits.float().mul_(2).sub_(1)]
        if self.see_constraint:
            parts.append((facts.distance[..., None] == offsets + 1).float())
        if self.see_position:
            parts.append(facts.progress[..., None].float())
        return torch.cat(parts, -1)

    def code(self, facts: Facts) -> Tensor:
        """int64: the table row of each observation."""
        code = facts.accumulator.long()
        if self.see_constraint:
            code = ((code << self.word_bits) + facts.required) * (self.window + 1)
            code = code + facts.distance - 1
        shifts = torch.arange(self.window, device=code.device) * self.word_bits
        return (code << self.window * self.word_bits) + (facts.words.long() << shifts).sum(-1)

    def decode(self, code: Tensor) -> Facts:
        mask = 2**self.word_bits - 1
        shifts = torch.arange(self.window, device=code.device) * self.word_bits
        words = (code[..., None] >> shifts & mask).byte()
        code = code >> self.window * self.word_bits
        required = torch.zeros_like(code)
        distance = torch.ones_like(code)
        if self.see_constraint:
            code, distance = code // (self.window + 1), code % (self.window + 1) + 1
            code, required = code >> self.word_bits, code & mask
        return Facts(code.byte(), words, required.byte(), distance, torch.zeros_like(code).float())

    def table(self, device: torch.device) -> Tensor:
        """The features of every observation, in the order of their codes."""
        return _table(self, device)

    def codes(self, instances: Instances) -> Tensor:
        """int32 [rows, width]: `code` at every position, with the accumulator at 0."""
        stride = self.table_size >> self.word_bits * (1 + self.see_constraint)  # of required values
        narrow = torch.uint8 if stride <= 256 else torch.int32
        words = padded(instances.bits, 0, self.window - 1).to(narrow)
        width = instances.width
        top = self.distances(instances) if self.see_constraint else instances.bits.new_zeros(())
        codes = torch.add(words[:, -width:], top.to(narrow), alpha=2**self.word_bits)
        for offset in reversed(range(self.window - 1)):
            torch.add(words[:, offset : offset + width], codes, alpha=2**self.word_bits, out=codes)
        codes = codes.int()
        if self.see_constraint:
            codes.add_(instances.spread(instances.values), alpha=stride)
        return codes

    def distances(self, instances: Instances) -> Tensor:
        """uint8 [rows, width]: the distance less 1. Nearer constraints are written last."""
        shape = len(instances), self.window + instances.width
        distances = instances.bits.new_full(shape, self.window)
        ends = instances.positions.long() + self.window
        for distance in range(self.window, 0, -1):
            distances.scatter_(1, ends - distance, distance - 1)
        return distances[:, self.window :]


@lru_cache(maxsize=4)
def _table(observer: Observer, device: torch.device) -> Tensor:
    # A tensor made during inference could not be used in training later.
    with torch.inference_mode(False):
        return observer.features(observer.decode(torch.arange(observer.table_size, device=device)))
