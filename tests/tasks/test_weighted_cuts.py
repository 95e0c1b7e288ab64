"""Max-Cut with any weights."""

import itertools
import random
from pathlib import Path

import networkx
import pytest

import openlm as api


def weighted_graph(seed):
    rng = random.Random(seed)
    graph = networkx.gnm_random_graph(9, 20, seed)
    unit = rng.choice([1, 0.25, 10**6])
    weights = {edge: unit * rng.randint(-9, 20) for edge in graph.edges}
    networkx.set_edge_attributes(graph, weights, "weight")
    return graph


def cut_of(graph, sides):
    return networkx.cut_size(graph, {v for v in graph if sides[v]}, weight="weight")


@pytest.mark.parametrize("solver", ["policy", "annealing"])
def test_the_best_cut_is_found(solver):
    graphs = list(map(weighted_graph, range(6)))
    lines = api.predict("maxcut", graphs, solver=solver, max_flips=20_000)
    for graph, line in zip(graphs, lines, strict=True):
        best = max(cut_of(graph, sides) for sides in itertools.product((0, 1), repeat=9))
        assert line["cut"] == cut_of(graph, line["sides"]) == best


def test_a_file_of_decimals_gets_their_exact_sum(openlm):
    Path("edges.csv").write_text("from,to,weight\na,b,0.1\nb,c,0.2\na,c,0.05\n")
    assert (
        openlm("solve", "edges.csv", "--task=maxcut", "--max-flips=99").ok().lines[0]["cut"] == 0.3
    )


def test_a_search_that_would_ignore_the_weights_is_refused():
    policy = api.load_policy("bundled", task="maxcut")
    for given, solver in ((policy, "policy"), ("maxcut", "fms")):
        with pytest.raises(api.InputError, match="which this search would ignore"):
            api.predict(given, weighted_graph(0), solver=solver, max_flips=9)
