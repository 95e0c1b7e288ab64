"""The metrics of Max-Cut."""

from typing import Any

from torch import Tensor

from openlm.core.metrics import Mean


class BestCut(Mean):
    """Over graphs: the best of the tries."""

    label = "best cut"

    def __init__(self, tries: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tries = tries

    def measure(self, verdicts: Any) -> Tensor:
        return verdicts.cut.view(-1, self.tries).amax(1)


class MeanCut(Mean):
    label = "mean cut"

    def measure(self, verdicts: Any) -> Tensor:
        return verdicts.cut
