"""`task=cvrp`."""

from dataclasses import dataclass

from openlm.problems.built_in import BUILT_IN
from openlm.routing.task import Routing


@dataclass(frozen=True)
class CVRP(Routing):
    name = "cvrp"
    policy_family = "built-in cvrp"  # a user's task may have the same name
    formats, file_suffixes = BUILT_IN[name].formats, BUILT_IN[name].suffixes
    is_tour = False
