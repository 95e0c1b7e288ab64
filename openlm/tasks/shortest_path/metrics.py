"""The metrics of shortest paths."""

from torch import Tensor

from openlm.core.metrics import Count, Mean, Share
from openlm.tasks.shortest_path.verifier import Verdicts


class NodeAccuracy(Share):
    """Over the nodes that have a predecessor or were given one: the share whose is right."""

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.right.double() / verdicts.judged, verdicts.judged


class ExcessLength(Mean):
    """Over graphs: how much longer the paths found are in all than the shortest, as a fraction."""

    bounds = (0, None)
    higher_is_better = False

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        excess = (verdicts.found_length / verdicts.shortest_length - 1) * ~verdicts.solved
        return excess.clamp(min=0), verdicts.shortest_length > 0


class Unsettled(Count):
    def measure(self, verdicts: Verdicts) -> Tensor:
        return ~verdicts.settled
