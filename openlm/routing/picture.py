"""An answer as a map."""

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from openlm.problems.routes.instance import Routes, RoutingInstance


def draw_routes(instance: RoutingInstance, routes: Routes) -> Figure:
    """The legs to and from the depot are faint, so that they hide nothing."""
    figure = Figure(figsize=(7, 7), layout="constrained")
    axes, points = figure.subplots(), instance.points
    thinning = min(1.0, (200 / instance.size) ** 0.4)
    colours = [f"C{number % 10}" for number in range(len(routes))]
    if instance.capacity is None:
        lines, what = [points[[0, *route, 0]] for route in routes], "A tour of"
    else:
        lines, what = [points[list(route)] for route in routes], f"{len(routes):,} routes for"
        legs = [points[[route[0], 0, route[-1]]] for route in routes]
        axes.add_collection(LineCollection(legs, colors=colours, alpha=0.25, lw=0.7 * thinning))
    axes.add_collection(LineCollection(lines, colors=colours, lw=1.6 * thinning))
    axes.scatter(
        points[1:, 0], points[1:, 1], s=10 * thinning**2, color="#333333", linewidths=0, zorder=3
    )
    axes.scatter(points[0, 0], points[0, 1], s=70, marker="s", color="black", zorder=4)
    cost = instance.cost_of(routes)
    shown = f"{cost:,}" if isinstance(cost, int) else f"{cost:,.3f}"
    result = f"cost {shown}" if instance.fault_of(routes) is None else "no solution"
    axes.set(title=f"{what} {instance.size - 1:,} customers: {result}", aspect="equal")
    return figure
