"""How a metric is to be read: its label, range and direction."""

import math
from dataclasses import dataclass

WHEN_SOLVED = "_when_solved"  # ends the name of a headline that had to leave failures out
_NAMES_OF_SHARES = ("accuracy", "_rate", "failure/")


@dataclass(frozen=True)
class MetricScale:
    label: str
    low: float | None = None
    high: float | None = None
    higher_is_better: bool | None = True

    @classmethod
    def of(cls, name: str, metric: object = None) -> "MetricScale":
        """What a metric declares. Without a declaration, a name such as x_rate marks a share."""
        guessed = (0, 1) if any(mark in name for mark in _NAMES_OF_SHARES) else (None, None)
        label = getattr(metric, "label", None) or name.replace("_", " ")
        low, high = getattr(metric, "bounds", None) or guessed
        return cls(label, low, high, getattr(metric, "higher_is_better", True))

    @property
    def is_share(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def at_least_as_good(self, value: float, other: float) -> bool:
        return value <= other if self.higher_is_better is False else value >= other

    def merit(self, value: float | None) -> float:
        """Higher is better, and no value is the worst."""
        return -math.inf if value is None else -value if self.higher_is_better is False else value

    def format(self, value: object) -> str:
        if value is None:
            return "n/a"
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value)
        if self.is_share:
            text = f"{value:.1%}"
            rounds_to_an_end = text in ("0.0%", "100.0%") and value not in (0, 1)
            return f"{100 * value:.6g}%" if rounds_to_an_end else text
        digits = 4 if abs(value) >= 1 else 3  # the costs of good routes differ in the fourth
        return f"{value:,.0f}" if abs(value) >= 1000 or value % 1 == 0 else f"{value:.{digits}g}"
