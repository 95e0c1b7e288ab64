"""Shortest paths: the verifier, the iterated network, files and the command."""

from pathlib import Path

import networkx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import openlm as api
from openlm.core.network import build_network
from openlm.core.problem import Record
from openlm.evaluation.sets import CPU
from openlm.networks.message_passing import MessagePassing
from openlm.runs.ckpt import TrainedPolicy
from openlm.tasks.shortest_path.task import ShortestPath
from tests.helpers import DATA, needs_data, noise_for

TASK = ShortestPath()
arcs = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.integers(0, 4)), max_size=24)


def graph_of(drawn, scale=1):
    graph = networkx.empty_graph(8, networkx.MultiDiGraph)
    graph.add_weighted_edges_from((u, v, scale * weight) for u, v, weight in drawn)
    return graph


def verdicts(graph, predecessors):
    batch = TASK.collate([Record(0, 1, TASK.adopt(graph))], CPU)
    return TASK.verify(batch, torch.tensor(predecessors))


@pytest.mark.parametrize("solver", ["policy", "dijkstra"])
@settings(max_examples=25)
@given(st.lists(arcs, min_size=1, max_size=3), st.sampled_from([1, 2.0**-200, 2.0**200]))
def test_paths_are_shortest_with_loops_parallel_arcs_zeros_and_any_scale(solver, drawn, scale):
    given = [graph_of(one, scale) for one in drawn]
    for graph, line in zip(given, api.predict(TASK, given, solver=solver), strict=True):
        distances = networkx.single_source_dijkstra_path_length(graph, 0)
        assert line["status"] == "solved"
        for node in graph:
            at, length = node, 0
            for _ in graph:
                if (before := line["predecessors"][at]) is not None:
                    at, length = (
                        before,
                        length + min(x["weight"] for x in graph[before][at].values()),
                    )
            assert (length if at == 0 else None) == distances.get(node)


def test_the_verifier_takes_any_shortest_path_and_no_cycle():
    graph = graph_of([(0, 1, 1), (0, 2, 1), (1, 3, 1), (2, 3, 1), (0, 3, 5), (3, 4, 0), (4, 3, 0)])
    rest = [-1] * 3
    for before in (1, 2):
        assert verdicts(graph, [-1, 0, 0, before, 3, *rest]).solved
    longer = verdicts(graph, [-1, 0, 0, 0, 3, *rest])
    assert (longer.right, longer.judged, longer.found_length, longer.shortest_length) == (
        3,
        4,
        12,
        6,
    )
    assert verdicts(graph, [-1, 0, 0, 4, 3, *rest]).wrong.nonzero().tolist() == [[3], [4]]
    assert verdicts(graph, [-1, 2, 0, 1, -1, 0, -1, -1]).wrong.nonzero().tolist() == [[1], [4], [5]]


@pytest.mark.parametrize("nodes", [12, 100])
def test_the_teacher_gives_the_arcs_on_shortest_paths_and_nothing_else(nodes):
    task = ShortestPath(weights="unit" if nodes == 12 else "near_ties")
    batch = task.generate(noise_for(1), nodes, 4)
    listed = list(
        zip(*(x.tolist() for x in (batch.tails, batch.heads, batch.weights)), strict=True)
    )
    graph = networkx.empty_graph(nodes, networkx.MultiDiGraph)
    graph.add_weighted_edges_from(listed)
    before = networkx.dijkstra_predecessor_and_distance(graph, int(batch.sources))[0]
    lesson = task.demonstrate(batch)
    taught = {arc[:2] for arc, right in zip(listed, lesson.right, strict=True) if right}
    assert taught == {(u, v) for v in before for u in before[v]}
    assert lesson.observation.features.sum() == 1  # it marks the source, and holds no distance


def test_an_operator_that_does_not_settle_is_reported():
    policy = TrainedPolicy(TASK, build_network(MessagePassing, (1, 1), {"aggregation": "sum"}))
    given = [networkx.complete_graph(5), networkx.path_graph(2)]
    assert [line["repaired_nodes"] for line in api.predict(policy, given)] == [5, 0]
    assert api.evaluate(policy, given)["test/unsettled"] == 1


def test_a_short_training_on_16_nodes_carries_to_500():
    before, after = (
        api.evaluate(api.train(TASK, steps=steps, batch_size=16), length=500, count=2)
        for steps in (0, 100)
    )
    assert before["test/node_accuracy"] < 0.97 < after["test/node_accuracy"]


def test_solve_reads_a_map(openlm):
    Path("map").write_text("c a map\np sp 4 4\na 1 2 7\na 2 3 1\na 1 3 9\na 3 1 2\n")
    (line,) = openlm("solve", "map", "--picture=tree.svg").ok().lines
    assert line["predecessors"] == [None, 1, 2, None]
    assert "<svg" in Path("tree.svg").read_text()
    assert openlm("solve", "map", "--source=3").ok().lines[0]["predecessors"] == [3, 1, None, None]
    openlm("solve", "map", "--source=5").refused("no vertex 5")
    Path("map").write_text("p sp 2 2\na 1 2 7\na 2 1 -1\n")
    openlm("solve", "map").refused("line 3", "negative")


@needs_data
def test_the_bundled_policy_finds_the_way_in_rome():
    assert api.evaluate(TASK, DATA / "roads/rome99.gr")["test/node_accuracy"] > 0.99


@pytest.mark.parametrize("large", [10**8, 10**14])
def test_solve_repairs_the_tree_and_evaluate_scores_the_network_alone(openlm, large):
    Path("a.gr").write_text(f"p sp 3 3\na 1 2 {large}\na 2 3 1\na 1 3 {large + 2}\n")
    (line,) = openlm("solve", "a.gr").ok().lines
    assert (line["predecessors"], line["repaired_nodes"]) == ([None, 1, 2], 1)
    assert api.predict("shortest_path", "a.gr") == [line]
    assert api.evaluate("shortest_path", "a.gr")["test/node_accuracy"] == 0.5


@given(arcs, st.lists(st.integers(-2, 7), min_size=8, max_size=8))
def test_any_predecessors_are_repaired(drawn, predecessors):
    graphs = TASK.collate([Record("a", 1, TASK.adopt(graph_of(drawn)))], CPU)
    tree, _ = TASK.repaired(graphs, torch.tensor(predecessors))
    assert TASK.verify(graphs, tree).solved.all()
