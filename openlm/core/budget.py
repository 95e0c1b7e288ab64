"""How long work may go on: seconds, steps, and whether a stop has been requested."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal

from openlm.core import clock, stop

Cost = int | Decimal
MAX_FLIPS = 2**36 - 1  # a kernel packs a step's number into 36 bits


@dataclass(frozen=True)
class Budget:
    """Loops poll `is_spent`, and end with the best that they have. None is no limit."""

    seconds: float | None = None
    steps: int | None = None  # of each search
    started: float = field(default_factory=clock.now)
    # A search that lowers a cost calls this with each better one, as soon as it has it.
    on_cost: Callable[[Cost], None] = field(default=lambda cost: None, compare=False)

    @property
    def seconds_left(self) -> float:
        return math.inf if self.seconds is None else self.started + self.seconds - clock.now()

    @property
    def is_spent(self) -> bool:
        """True once the time is up, or a stop has been requested."""
        return self.seconds_left <= 0 or bool(stop.requested())

    def share_spent(self, steps: int) -> float:
        """From 0 to 1, by the time or by these `steps`, whichever is further on."""
        spent = ((clock.now() - self.started, self.seconds), (steps, self.steps))
        shares = (min(1.0, x / limit) if limit else 1.0 for x, limit in spent if limit is not None)
        return max(shares, default=0.0)

    def renewed(self) -> "Budget":
        """The same budget, counted from now."""
        return replace(self, started=clock.now())

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """If a command watches, an interruptible block that overruns raises `stop.OutOfTime`.

        That covers work that never polls, such as reading a file or a user's own solver.
        """
        with stop.changed_state(seconds_left=lambda: self.seconds_left):
            yield
