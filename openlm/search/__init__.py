"""Local search over nogoods. A problem is an encoding, a generator, a reader and a verifier."""

from openlm.search.named_features import feature
from openlm.search.nogoods import Nogoods
from openlm.search.problems import Answers
from openlm.search.programs.program import BinaryProgram
from openlm.search.task import SearchTask

__all__ = ["Answers", "BinaryProgram", "Nogoods", "SearchTask", "feature"]
