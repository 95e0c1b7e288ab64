"""95% confidence intervals."""

from scipy import stats
from torch import Tensor


def wilson(share: float, count: int) -> tuple[float, float]:
    """For a share of independent trials. Unlike the normal interval, it holds near 0 and 1."""
    low, high = stats.binomtest(round(share * count), count).proportion_ci(method="wilson")
    return min(float(low), share), max(float(high), share)


def with_interval(values: Tensor) -> str:
    """The mean of values from 0 to 1, in percent: Wilson's interval if all are 0 or 1."""
    if not len(values):
        return "n/a"
    values = values.double()
    mean = float(values.mean())
    low, high = wilson(mean, len(values))
    if not ((values == 0) | (values == 1)).all():
        half = stats.norm.ppf(0.975) * stats.sem(values.numpy())
        low = max(0.0, mean - half)
        high = min(1.0, mean + half)
    return f"{100 * mean:.1f} [{100 * low:.1f}, {100 * high:.1f}]"
