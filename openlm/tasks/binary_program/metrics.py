"""The metrics of binary programs."""

from torch import Tensor
from torchmetrics import Metric

from openlm.core.metrics import Count, Mean, SolvedRate
from openlm.tasks.binary_program.verdicts import TIMES, Verdicts


class FeasibleRate(SolvedRate):
    label = "feasible"


class Cost(Mean):
    """The mean over the tries that end with a solution.

    After some `seconds` it is over all tries, and so unknown if one had no solution yet.
    """

    higher_is_better = False

    def __init__(self, seconds: float | None = None) -> None:
        super().__init__()
        self.seconds = seconds
        self.label = "cost" if seconds is None else f"cost after {seconds:g} s"

    def measure(self, verdicts: Verdicts) -> Tensor | tuple[Tensor, Tensor]:
        if self.seconds is None:
            return verdicts.cost, verdicts.solved
        return verdicts.cost_by_time[:, TIMES.index(self.seconds)]


class Flips(Count):
    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.steps


def all_metrics() -> dict[str, Metric]:
    by_time = {f"cost_after_{round(1000 * seconds)}ms": Cost(seconds) for seconds in TIMES}
    return {"solved_rate": FeasibleRate(), "cost": Cost(), **by_time, "flips": Flips()}
