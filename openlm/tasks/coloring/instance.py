"""A graph to colour."""

from dataclasses import dataclass

from openlm.core import memory
from openlm.files.edges import EdgeList
from openlm.kernels.nogoods.indexing import MOST_LITERALS

FEW_NOGOODS = 2**21  # they take about a second to index, and a few hundred megabytes
_BYTES_PER_NOGOOD = 120  # at the peak of indexing


@dataclass(frozen=True)
class Instance:
    graph: EdgeList
    colors: int  # that are allowed
    is_encoded: bool = True  # if false, its nogoods are left out, and only some solvers take it

    @property
    def nogoods(self) -> int:
        return len(self.graph.ends) * self.colors


def most_nogoods() -> int:
    return min(MOST_LITERALS // 2, memory.host_share() // _BYTES_PER_NOGOOD)
