"""A batch laid out by position, so that a step of the loop reads its features as slices."""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import Instances, padded
from openlm.tasks.openxor.observation import Observer

_STATES = 2**15  # whose features a `Preview` makes at once


@dataclass(frozen=True)
class Timeline:
    """Gives what `Observer.features` gives, for all rows at one position."""

    words: Tensor  # these three are uint8 [positions, rows]
    required: Tensor
    distances: Tensor
    lengths: Tensor
    count: Tensor  # int64: 0, 1, 2 and so on, as far as a window or a word goes

    @classmethod
    def of(cls, observer: Observer, instances: Instances) -> "Timeline":
        return cls(
            padded(instances.bits, 0, observer.window - 1).T.contiguous(),
            instances.spread(instances.values).T.contiguous(),
            observer.distances(instances).T.contiguous(),
            instances.lengths,
            torch.arange(max(observer.window + 1, observer.word_bits), device=instances.device),
        )

    def features(
        self, observer: Observer, positions: Tensor, accumulator: Tensor | None = None
    ) -> Tensor:
        """float32 [positions, rows, features]. Rows are innermost until the end, to vectorise."""
        offsets, shifts = (
            self.count[:n, None].byte() for n in (observer.window + 1, observer.word_bits)
        )
        distance, required = (
            x.index_select(0, positions)[:, None] for x in (self.distances, self.required)
        )
        ahead = positions[:, None] + self.count[: observer.window]
        words = self.words.index_select(0, ahead.flatten()).unflatten(0, ahead.shape)
        if observer.mask_window:
            words = words * (offsets[:-1] <= distance)
        first = (
            torch.zeros_like(required) if accumulator is None else accumulator.expand_as(required)
        )
        bits = torch.cat([first, words, required] if observer.see_constraint else [first, words], 1)
        if observer.word_bits > 1:
            bits = (bits[:, :, None] >> shifts & 1).flatten(1, 2)
        parts = [bits.to(torch.int8) * 2 - 1]
        if observer.see_constraint:
            parts.append((offsets == distance).to(torch.int8))
        whole = torch.cat(parts, 1).mT
        features = whole.new_empty(*whole.shape[:2], observer.feature_count, dtype=torch.float32)
        features[..., : whole.shape[2]] = whole
        if observer.see_position:
            features[..., -1] = positions[:, None] / self.lengths
        return features


class Preview:
    """Makes many positions' features at once, where the loop runs from Python."""

    def __init__(self, observer: Observer, timeline: Timeline) -> None:
        self.observer, self.timeline = observer, timeline
        self._shifts = timeline.count[: observer.word_bits, None].byte()
        self._positions = range(0)
        self._ahead: tuple[Tensor, ...] = ()

    def features(self, position: int, accumulator: Tensor) -> Tensor:
        if position not in self._positions:
            stop = min(position + max(1, _STATES // len(accumulator)), len(self.timeline.required))
            self._positions = range(position, stop)
            positions = torch.arange(position, stop, device=accumulator.device)
            self._ahead = self.timeline.features(self.observer, positions).unbind()
        features = self._ahead[position - self._positions.start].clone()
        if self.observer.word_bits == 1:
            features.select(1, 0).add_(accumulator, alpha=2)
        else:
            features.T[: self.observer.word_bits].add_(accumulator >> self._shifts & 1, alpha=2)
        return features
