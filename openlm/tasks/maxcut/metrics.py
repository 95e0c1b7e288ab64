"""The metrics of Max-Cut."""

from torch import Tensor

from openlm.core.metrics import Mean
from openlm.tasks.maxcut.verdicts import Verdicts


class BestCut(Mean):
    """Over graphs: the best of the tries."""

    label = "best cut"

    def __init__(self, tries: int) -> None:
        super().__init__()
        self.tries = tries

    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.cut.view(-1, self.tries).amax(1)


class MeanCut(Mean):
    label = "mean cut"

    def measure(self, verdicts: Verdicts) -> Tensor:
        return verdicts.cut
