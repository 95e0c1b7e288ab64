"""The metrics of section 7.1. Unsatisfiable instances and transport errors are in no share."""

from torch import Tensor

from openlm.core.metrics import Count, Share
from openlm.tasks.openxor.verifier import Verdicts


class ExactAccuracy(Share):
    """The share of instances answered with a valid sequence."""

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.solved, verdicts.scored


class CheckpointAccuracy(Share):
    """The mean, over attempts, of the share of checkpoints met."""

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.checkpoint_share, verdicts.scored & verdicts.attempted


class TargetAccuracy(Share):
    """The share of attempts that end on the target."""

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.target_met, verdicts.scored & verdicts.attempted


class CompletionRate(Share):
    """The share of instances that got an attempt."""

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.attempted, verdicts.scored


class Unsatisfiable(Count):
    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return ~verdicts.satisfiable, ~verdicts.satisfiable
