"""What is reported of puzzles, besides the share solved."""

from torch import Tensor

from openlm.core.metrics import Mean
from openlm.tasks.puzzle.verifier import Verdicts


class SolutionLength(Mean):
    label = "moves of a solution"
    bounds = (0, None)
    higher_is_better = False

    def measure(self, verdicts: Verdicts) -> tuple[Tensor, Tensor]:
        return verdicts.lengths, verdicts.solved
