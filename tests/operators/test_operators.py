import math
import re

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from openlm import InputError
from openlm.operators import (
    Graph,
    NegativeCycleError,
    NotConvergedWarning,
    a_star,
    bellman_ford,
    bfs,
    climb_stairs,
    compose,
    dijkstra,
    error_bound,
    iterate,
    value_iteration,
)
from tests.helpers import ROOT


def test_rows_converge_on_their_own_and_then_stay():
    result = iterate(lambda x: x // 2, torch.tensor([0, 1, 8]), trajectory=True, residuals=True)
    assert result.steps.tolist() == [1, 2, 5]
    assert result.converged.all()
    assert [int(state[2]) for state in result.trajectory] == [8, 4, 2, 1, 0, 0]
    assert result.residuals[:, 2].tolist() == [4, 2, 1, 1, 0]
    halved = iterate(lambda x: x / 2, torch.tensor([1.0, 64.0]), epsilon=0.5)
    assert (halved.state.tolist(), halved.steps.tolist()) == ([0.5, 0.5], [1, 7])


@pytest.mark.parametrize(("norm", "steps"), [(math.inf, 1), (2, 2), (1, 3)])
def test_the_norm_is_the_callers_choice(norm, steps):
    assert iterate(lambda x: x / 2, torch.ones(1, 2, 2), epsilon=0.5, norm=norm).steps == steps


@pytest.mark.parametrize("epsilon", [0, 1e-3])
def test_nan_never_converges_and_infinity_can(epsilon):
    start = torch.tensor([[math.nan, 0], [math.inf, -math.inf], [1, 2]])
    with pytest.warns(NotConvergedWarning, match="1 of 3 rows"):
        result = iterate(lambda x: x + 0, start, epsilon=epsilon, max_steps=5)
    assert (result.converged.tolist(), result.steps.tolist()) == ([False, True, True], [5, 1, 1])


@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_large_integers_are_compared_exactly(epsilon):
    with pytest.warns(NotConvergedWarning):
        iterate(lambda x: x + 1, torch.tensor([2**60]), max_steps=3, epsilon=epsilon)


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (lambda x: x[:, :1], "shapes"),
        (lambda x: x / 2, "dtypes"),
        (lambda x: x.add_(1), "in place"),
    ],
)
def test_a_faulty_operator_is_refused(operator, message):
    with pytest.raises(InputError, match=message):
        iterate(operator, torch.ones(2, 2, dtype=torch.int64))


def test_operators_compose_from_left_to_right():
    operator = compose(lambda x: x + 1, lambda x: x / 2)
    assert iterate(operator, torch.zeros(1), epsilon=1e-6).state.item() == pytest.approx(
        1, abs=1e-5
    )


def test_the_docs_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    names = {}
    for block in blocks:
        exec(block, names)
    assert names["result"].state.tolist() == pytest.approx([2**0.5, 3, 1000])
    assert names["distances"].tolist() == [[0, 3, 1, math.inf]]


def test_stairs_are_exact_or_refused():
    ways = [1, 1]
    while len(ways) <= 92:
        ways.append(ways[-1] + ways[-2])
    for stairs in (0, 1, 2, 10, 91):
        assert climb_stairs(stairs).tolist() == ways[: stairs + 1]
    assert ways[92] >= 2**63
    with pytest.raises(InputError, match="64 bits"):
        climb_stairs(92)


@pytest.mark.parametrize("discount", [0, 0.5, 0.95])
def test_value_iteration_keeps_within_theorem_10(discount):
    generator = torch.Generator().manual_seed(0)
    transitions = torch.rand(4, 6, 3, 6, generator=generator).double().mul(5).softmax(-1)
    rewards = torch.rand(4, 6, 3, generator=generator).double()
    result = value_iteration(transitions, rewards, discount, epsilon=1e-9, trajectory=True)
    # The greedy actions' values, by a linear solve, are optimal if no action improves on them.
    best = (rewards + discount * (transitions @ result.state[:, None, :, None])[..., 0]).argmax(-1)
    at = torch.arange(4)[:, None], torch.arange(6), best
    optimal = torch.linalg.solve(torch.eye(6) - discount * transitions[at], rewards[at])
    gains = rewards + discount * (transitions @ optimal[:, None, :, None])[..., 0]
    torch.testing.assert_close(gains.amax(-1), optimal)

    errors = (torch.stack(result.trajectory) - optimal).abs().amax(-1)
    bound = error_bound(result, discount)
    assert (errors <= bound + 1e-12).all()
    if discount == 0.95:
        assert (errors > error_bound(result, 0.8)).any()


@st.composite
def graphs(draw, lightest=0):
    """A batch with self-loops, parallel edges, zero weights and unreachable nodes."""
    nodes = draw(st.integers(1, 7))
    node = st.integers(0, nodes - 1)
    edges = st.lists(st.tuples(node, node, st.integers(lightest, 6)), max_size=14)
    rows = draw(st.lists(st.tuples(edges, node, node), min_size=1, max_size=3))
    most = max(len(own) for own, _, _ in rows)
    padded = [own + [(0, 0, 0)] * (most - len(own)) for own, _, _ in rows]
    table = torch.tensor(padded, dtype=torch.int64).view(len(rows), most, 3)
    references = [nx.MultiDiGraph() for _ in rows]
    for reference, (own, _, _) in zip(references, rows, strict=True):
        reference.add_nodes_from(range(nodes))
        reference.add_weighted_edges_from(own)
    sources, goals = torch.tensor([row[1:] for row in rows]).T
    return Graph(nodes, *table.unbind(-1)), references, sources, goals


def expected(algorithm, references, sources, missing=math.inf):
    found = [algorithm(one, int(source)) for one, source in zip(references, sources, strict=True)]
    return [[lengths.get(node, missing) for node in references[0]] for lengths in found]


@given(graphs())
def test_bfs_and_dijkstra_equal_networkx(drawn):
    graph, references, sources, _ = drawn
    hops = expected(nx.single_source_shortest_path_length, references, sources, -1)
    assert bfs(graph, sources).tolist() == hops
    distances = expected(nx.single_source_dijkstra_path_length, references, sources)
    assert dijkstra(graph, sources).tolist() == bellman_ford(graph, sources).tolist() == distances


@given(graphs(lightest=-2))
def test_bellman_ford_reports_the_rows_with_a_reachable_negative_cycle(drawn):
    graph, references, sources, _ = drawn
    try:
        cyclic, distances = [], bellman_ford(graph, sources)
    except NegativeCycleError as error:
        cyclic, distances = error.rows, error.distances
    for row, (reference, source) in enumerate(zip(references, sources.tolist(), strict=True)):
        reached = reference.subgraph(nx.descendants(reference, source) | {source}).copy()
        assert (row in cyclic) == nx.negative_edge_cycle(reached)
        if row not in cyclic:
            lengths = nx.single_source_bellman_ford_path_length(reached, source)
            assert distances[row].tolist() == [lengths.get(node, math.inf) for node in reference]


@given(graphs(), st.integers(0, 99))
def test_a_star_is_exact_with_any_admissible_heuristic(drawn, seed):
    graph, references, sources, goals = drawn
    reverses = [one.reverse() for one in references]
    to_goal = torch.tensor(expected(nx.single_source_dijkstra_path_length, reverses, goals))
    trusted = torch.rand(to_goal.shape, generator=torch.Generator().manual_seed(seed)) < 0.5
    found = a_star(graph, sources, goals, torch.where(trusted, to_goal, 0))
    assert found.tolist() == to_goal[torch.arange(len(sources)), sources].tolist()


def test_one_graph_serves_many_sources_and_bad_graphs_are_refused():
    tails, heads = torch.tensor([0, 1]), torch.tensor([1, 2])
    assert bfs(Graph(3, tails, heads), torch.tensor([0, 2])).tolist() == [[0, 1, 2], [-1, -1, 0]]
    with pytest.raises(InputError, match="from 0 to 1"):
        Graph(2, tails, heads)
    with pytest.raises(InputError, match="sources"):
        bfs(Graph(3, tails, heads), 3)
    with pytest.raises(InputError, match="NaN"):
        Graph(3, tails, heads, torch.tensor([1, math.nan]))
    with pytest.raises(InputError, match="bellman_ford"):
        dijkstra(Graph(3, tails, heads, torch.tensor([1, -1])), 0)


@pytest.mark.cuda
def test_the_engine_on_cuda():
    tails, heads = torch.tensor([[0, 1], [1, 2]], device="cuda")
    assert dijkstra(Graph(4, tails, heads), 0).tolist() == [[0, 1, 2, math.inf]]
    assert climb_stairs(10, "cuda")[-1] == 89
