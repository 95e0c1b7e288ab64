"""A batch laid out by position, so that a step of the loop reads its features as slices."""

import torch
from torch import Tensor

from openlm.tasks.openxor.instances import Instances, padded
from openlm.tasks.openxor.observation import View


class Timeline:
    """Gives what `View.features` gives, for all rows at one position."""

    def __init__(self, view: View, instances: Instances) -> None:
        self.view, self.lengths = view, instances.lengths
        # All three are uint8 [positions, rows].
        self.words = padded(instances.bits, 0, view.window - 1).T.contiguous()
        self.required = instances.spread(instances.values).T.contiguous()
        self.distances = view.distances(instances).T.contiguous()
        count = torch.arange(max(view.window + 1, view.word_bits), device=instances.device)
        self._offsets = count[: view.window + 1, None].byte()
        self._shifts = count[: view.word_bits, None].byte()

    def features(self, position: int, accumulator: Tensor) -> Tensor:
        view, distance = self.view, self.distances[position]
        words = self.words[position : position + view.window]
        if view.mask_window:
            words = words * (self._offsets[:-1] <= distance)
        bits = torch.cat(
            [accumulator[None], words, *[self.required[position, None]] * view.see_constraint]
        )
        if view.word_bits > 1:
            bits = (bits[:, None] >> self._shifts & 1).flatten(0, 1)
        features = bits.new_empty(view.feature_count, len(accumulator), dtype=torch.float32)
        features[: len(bits)].copy_(bits).mul_(2).sub_(1)
        if view.see_constraint:
            features[len(bits) : len(bits) + view.window + 1] = self._offsets == distance
        if view.see_position:
            features[-1] = torch.full_like(self.lengths, position) / self.lengths
        return features.T
