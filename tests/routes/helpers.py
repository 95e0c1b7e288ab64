import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from openlm.core.network import build_network
from openlm.evaluation.sets import GeneratedSet
from openlm.networks.attention import Attention
from openlm.tasks.cvrp.task import CVRP
from openlm.tasks.tsp.task import TSP

TASKS = [TSP(layout="varied"), CVRP(layout="varied")]
QUIET = {"trainer.enable_progress_bar": False}
TINY = ["data.length=6", "data.batch_size=3", "data.val_size=2", "data.test_size=3"]
TINY += ["data.curve_lengths=[]", "model.blocks=1", "logger=csv"]

# Two vehicles, each with one side of the depot: 2 x (5 + 5 + 10) = 40.
SMALL_VRP = """NAME : small
TYPE : CVRP
DIMENSION : 5
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 10
NODE_COORD_SECTION
1 0 0
2 3 4
3 6 8
4 -3 4
5 -6 8
DEMAND_SECTION
1 0
2 4
3 6
4 5
5 5
DEPOT_SECTION
1
-1
EOF
"""
SQUARE_TSP = """NAME: square
TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 10 10
3 0 10
4 10 0
"""


def write(name, text):
    Path(name).write_text(text)
    return name


def untrained(task, seed=0, **settings):
    return build_network(Attention, task.network_shape, {"blocks": 1} | settings, seed).eval()


def batch_of(task, customers, count, seed=0):
    return GeneratedSet(task, seed, "test", customers, 0, count).batch(range(count))


def instance_of(task, customers, seed=0):
    return batch_of(task, customers, 1, seed).instances.instance(0, task.is_tour)


def as_fields(instance):
    """As vrplib gives an instance."""
    loads = {"demand": instance.demands, "capacity": instance.capacity}
    return {"node_coord": instance.points} | (loads if instance.capacity else {})


def in_whole_units(instance, rounding):
    return replace(instance, points=np.round(100 * instance.points), rounding=rounding)


def least_cost(instance):
    """By brute force over all orders, and all places to return to the depot."""
    best = math.inf
    for order in itertools.permutations(range(1, instance.size)):
        breaks = itertools.product((0, 1), repeat=len(order) - 1)
        for returns in breaks if instance.capacity else [[0] * (len(order) - 1)]:
            routes = [[order[0]]]
            for customer, is_new in zip(order[1:], returns, strict=True):
                routes.append([customer]) if is_new else routes[-1].append(customer)
            loads = (instance.demands[route].sum() for route in routes)
            if max(loads) <= (instance.capacity or 0):
                paths = (instance.points[[0, *route, 0]] for route in routes)
                best = min(best, sum(sum(map(math.dist, x, x[1:])) for x in paths))
    return best
