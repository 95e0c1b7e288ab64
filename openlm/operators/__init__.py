"""OpenOperator (section 5): iterate an operator until the state stops changing."""

from openlm.operators.dynamic import climb_stairs, value_iteration
from openlm.operators.engine import (
    FixedPoint,
    NotConvergedWarning,
    compose,
    error_bound,
    iterate,
)
from openlm.operators.graphs import Graph, NegativeCycleError, a_star, bellman_ford, bfs, dijkstra

__all__ = [
    "FixedPoint",
    "Graph",
    "NegativeCycleError",
    "NotConvergedWarning",
    "a_star",
    "bellman_ford",
    "bfs",
    "climb_stairs",
    "compose",
    "dijkstra",
    "error_bound",
    "iterate",
    "value_iteration",
]
