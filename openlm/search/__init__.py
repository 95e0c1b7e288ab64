"""Local search over nogoods. A problem is an encoding, a generator, a reader and a verifier."""

from openlm.search.nogoods import Nogoods
from openlm.search.task import SearchTask

__all__ = ["Nogoods", "SearchTask"]
