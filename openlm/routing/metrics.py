"""What is reported of routes, besides the share solved."""

from torch import Tensor

from openlm.core.metrics import Mean
from openlm.routing.verifier import RouteVerdicts


class Cost(Mean):
    """As the headline, it counts each instance's best try."""

    label = "cost"
    bounds = (0, None)
    higher_is_better = False

    def measure(self, verdicts: RouteVerdicts) -> tuple[Tensor, Tensor]:
        return verdicts.cost, verdicts.solved


class MeanCost(Cost):
    label = "mean cost of a try"
