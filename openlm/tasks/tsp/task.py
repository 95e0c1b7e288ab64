"""`task=tsp`."""

from dataclasses import dataclass

from openlm.problems.built_in import BUILT_IN
from openlm.routing.task import Routing


@dataclass(frozen=True)
class TSP(Routing):
    name = "tsp"
    policy_family = "built-in tsp"  # a user's task may have the same name
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    is_tour = True
