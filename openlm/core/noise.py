"""Counter-based random numbers (SplitMix64) in tensor arithmetic.

A number is a pure function of its row's key and its counter, so it does not depend on the batch,
the rank or the device that asks for it, and there is no generator state to save.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from openlm.core.keys import GAMMA, MULTIPLIERS, digest

UNIFORM_BITS = 24  # all that a float32 holds, so a uniform number never rounds up to 1


def _shift_right(x: Tensor, bits: int) -> Tensor:
    return (x >> bits).bitwise_and_((1 << (64 - bits)) - 1)


def mix(x: Tensor) -> Tensor:
    """Scramble int64 values, one to one."""
    x = _shift_right(x, 30).bitwise_xor_(x).mul_(MULTIPLIERS[0])
    x = _shift_right(x, 27).bitwise_xor_(x).mul_(MULTIPLIERS[1])
    return _shift_right(x, 31).bitwise_xor_(x)


def to_uniform(words: Tensor) -> Tensor:
    return _shift_right(words, 64 - UNIFORM_BITS).float().mul_(2.0**-UNIFORM_BITS)


@dataclass(frozen=True)
class Noise:
    """An endless stream of random numbers for each row of a batch. It is not WalkSAT's noise.

    A number depends only on its row's entry in `keys` and on its place in the stream, so drawing
    changes nothing, and a row gets the same numbers in any batch and on any device.
    """

    keys: Tensor  # int64 [rows]

    @classmethod
    def of(cls, seed: int, split: str, index: Tensor) -> "Noise":
        """The streams of the instances numbered `index` in a `split`, such as "test", of `seed`."""
        return cls(mix(index * GAMMA + digest(seed, split)))

    def fork(self, *labels: object) -> "Noise":
        """Independent streams for another purpose, which `labels` name."""
        return Noise(mix(self.keys ^ digest(*labels)))

    def repeat(self, times: int) -> "Noise":
        """`times` independent streams for each row, side by side."""
        return Noise(self.fork("repeat").words(times).flatten())

    def select(self, rows: Tensor | slice) -> "Noise":
        """The streams of some `rows`."""
        return Noise(self.keys[rows])

    def words(self, count: int, start: int = 0) -> Tensor:
        """int64 [rows, count]: the 64-bit numbers from `start` on."""
        counters = torch.arange(start + 1, start + count + 1, device=self.keys.device)
        return mix(self.keys[:, None] + counters * GAMMA)

    def uniform(self, count: int, start: int = 0) -> Tensor:
        """float32 [rows, count] in [0, 1): `count` numbers of each stream, from number `start`."""
        return to_uniform(self.words(count, start))

    def word_at(self, counters: Tensor) -> Tensor:
        """int64 [rows]: each row's 64 random bits at its own place in `counters`."""
        return mix(self.keys + (counters + 1) * GAMMA)

    def uniform_at(self, counters: Tensor) -> Tensor:
        """float32 [rows] in [0, 1): each row's number at its own place in `counters`."""
        return to_uniform(self.word_at(counters))

    def below_at(self, counters: Tensor, bounds: Tensor) -> Tensor:
        """int64 [rows]: each row's number at `counters`, uniform below `bounds` (under 2^31)."""
        return (self.word_at(counters) & 0xFFFFFFFF) * bounds >> 32

    def below(self, bounds: Tensor) -> Tensor:
        """int64 [rows, len(bounds)]: column j is uniform on 0 to bounds[j] - 1."""
        return _shift_right(self.words(len(bounds)), 1) % bounds
