"""The keys of random streams as NumPy arrays, for the kernels. They are those of `Noise`."""

import hashlib

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]  # [rows]

# SplitMix64's constants, as the signed values that int64 arithmetic wraps around with.
GAMMA = 0x9E3779B97F4A7C15 - 2**64
MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)


def digest(*labels: object) -> int:
    """A signed 64-bit number that stands for these labels."""
    raw = hashlib.blake2b(repr(labels).encode(), digest_size=8).digest()
    return int.from_bytes(raw, "little", signed=True)


def key_of(seed: int, split: str, number: int) -> Keys:
    """As `Noise.of`, for one row."""
    return _mix(np.array([number], np.int64) * GAMMA + digest(seed, split))


def fork(keys: Keys, label: str) -> Keys:
    return _mix(keys ^ digest(label))


def repeat(keys: Keys, times: int) -> Keys:
    """As `Batch.repeat`, where a single try keeps its key."""
    return keys if times == 1 else words(fork(keys, "repeat"), times).ravel()


def words(keys: Keys, count: int) -> NDArray[np.int64]:
    """[rows, count]: the first numbers of each stream."""
    return _mix(keys[:, None] + np.arange(1, count + 1, dtype=np.int64) * GAMMA)


def _mix(x: NDArray[np.int64]) -> NDArray[np.int64]:
    """It works in place."""
    unsigned = x.view(np.uint64)
    for bits, multiplier in zip((30, 27), MULTIPLIERS, strict=True):
        unsigned ^= unsigned >> np.uint64(bits)
        x *= multiplier
    unsigned ^= unsigned >> np.uint64(31)
    return x
