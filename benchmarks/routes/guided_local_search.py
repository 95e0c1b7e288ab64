"""OR-Tools' routing solver: a start from savings or the cheapest arcs, and guided local search."""

import time

from openlm.problems.routes.instance import Routes, RoutingInstance
from openlm.routing.solvers import whole_distances


def solve_with_or_tools(instance: RoutingInstance, seconds: float) -> Routes:
    """Its distances and demands are tables, so that it never calls back into Python."""
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    started, first = time.perf_counter(), routing_enums_pb2.FirstSolutionStrategy
    fleet = int(1.2 * instance.demands.sum() / instance.capacity) + 3 if instance.capacity else 1
    nodes = pywrapcp.RoutingIndexManager(instance.size, fleet, 0)
    model = pywrapcp.RoutingModel(nodes)
    distances = model.RegisterTransitMatrix(whole_distances(instance).tolist())
    model.SetArcCostEvaluatorOfAllVehicles(distances)
    if instance.capacity:
        demands = model.RegisterUnaryTransitVector(instance.demands.tolist())
        model.AddDimension(demands, 0, instance.capacity, True, "load")

    settings = pywrapcp.DefaultRoutingSearchParameters()
    settings.first_solution_strategy = (
        first.SAVINGS if instance.capacity else first.PATH_CHEAPEST_ARC
    )
    settings.local_search_metaheuristic = (
        routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    )
    left = seconds - (time.perf_counter() - started)
    settings.time_limit.FromMilliseconds(max(50, round(1000 * left)))
    solution = model.SolveWithParameters(settings)

    routes: list[list[int]] = [[] for _ in range(fleet if solution else 0)]
    for vehicle, route in enumerate(routes):
        index = model.Start(vehicle)
        while not model.IsEnd(index := solution.Value(model.NextVar(index))):
            route.append(nodes.IndexToNode(index))
    return [route for route in routes if route]
