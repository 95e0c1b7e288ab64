"""Local search over nogoods. A problem is an encoding, a generator, a reader and a verifier."""

from openlm.kernels.named_features import feature
from openlm.kernels.nogoods.indexing import Nogoods
from openlm.problems.programs.program import BinaryProgram
from openlm.search.problems import Answers
from openlm.search.task import SearchTask

__all__ = ["Answers", "BinaryProgram", "Nogoods", "SearchTask", "feature"]
