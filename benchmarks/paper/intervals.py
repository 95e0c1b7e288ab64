"""95% confidence intervals."""

import math

from torch import Tensor

_Z = 1.959964


def wilson(share: float, count: int) -> tuple[float, float]:
    """For a share of independent trials. Unlike the normal interval, it holds near 0 and 1."""
    centre = share + _Z**2 / (2 * count)
    half = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)


def with_interval(values: Tensor) -> str:
    """The mean of values from 0 to 1, in percent: Wilson's interval if all are 0 or 1."""
    if not len(values):
        return "n/a"
    values = values.double()
    mean = float(values.mean())
    low, high = wilson(mean, len(values))
    if not ((values == 0) | (values == 1)).all():
        half = _Z * float(values.std()) / math.sqrt(len(values))
        low = max(0.0, mean - half)
        high = min(1.0, mean + half)
    return f"{100 * mean:.1f} [{100 * low:.1f}, {100 * high:.1f}]"
