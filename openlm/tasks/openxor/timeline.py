"""A batch laid out by position, so that a step of the loop reads its features as slices."""

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import Instances, padded
from openlm.tasks.openxor.observation import Observer

_STATES = 2**15  # whose features are made at once


class Timeline:
    """Gives what `Observer.features` gives, for all rows at one position."""

    def __init__(self, observer: Observer, instances: Instances) -> None:
        self.observer, self.lengths = observer, instances.lengths
        # All three are uint8 [positions, rows].
        self.words = padded(instances.bits, 0, observer.window - 1).T.contiguous()
        self.required = instances.spread(instances.values).T.contiguous()
        self.distances = observer.distances(instances).T.contiguous()
        count = torch.arange(max(observer.window + 1, observer.word_bits), device=instances.device)
        self._offsets = count[: observer.window + 1, None].byte()
        self._shifts = count[: observer.word_bits, None].byte()
        self._positions = range(0)
        self._ahead: tuple[Tensor, ...] = ()

    def features(self, position: int, accumulator: Tensor) -> Tensor:
        if position not in self._positions:
            stop = position + max(1, _STATES // len(accumulator))
            self._positions = range(position, min(stop, len(self.required)))
            self._ahead = self._with_zero_accumulator(self._positions).unbind()
        features = self._ahead[position - self._positions.start].clone()
        if self.observer.word_bits == 1:
            features.select(1, 0).add_(accumulator, alpha=2)
        else:
            features.T[: self.observer.word_bits].add_(accumulator >> self._shifts & 1, alpha=2)
        return features

    def _with_zero_accumulator(self, positions: range) -> Tensor:
        """float32 [positions, rows, features]. Rows are innermost until the end, to vectorise."""
        observer, start, stop = self.observer, positions.start, positions.stop
        distance, required = self.distances[start:stop, None], self.required[start:stop, None]
        words = self.words[start : stop + observer.window - 1].unfold(0, observer.window, 1).mT
        if observer.mask_window:
            words = words * (self._offsets[:-1] <= distance)
        bits = torch.cat(
            [torch.zeros_like(required), words, *[required] * observer.see_constraint], 1
        )
        if observer.word_bits > 1:
            bits = (bits[:, :, None] >> self._shifts & 1).flatten(1, 2)
        parts = [bits.view(torch.int8).mul_(2).sub_(1)]
        if observer.see_constraint:
            parts.append((self._offsets == distance).view(torch.int8))
        whole = torch.cat(parts, 1).mT
        features = whole.new_empty(*whole.shape[:2], observer.feature_count, dtype=torch.float32)
        features[..., : whole.shape[2]] = whole
        if observer.see_position:
            features[..., -1] = (
                torch.arange(start, stop, device=bits.device)[:, None] / self.lengths
            )
        return features
