"""Colouring and Max-Cut: their graphs, verifiers, baselines and commands."""

import itertools
from pathlib import Path

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import openlm as api
from openlm.problems.reading import read_records
from openlm.tasks import graphs
from openlm.tasks.coloring.solvers import TabuCol
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.maxcut.task import MaxCut
from tests.helpers import DATA, needs_data, read_json

edge_lists = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=16)


def small_graph(edges):
    graph = networkx.empty_graph(7)
    graph.add_edges_from((u, v) for u, v in edges if u != v)
    return graph


@pytest.mark.parametrize("family", graphs.FAMILIES)
@pytest.mark.parametrize(("vertices", "degree"), [(2, 1), (10, 9), (101, 4), (400, 13.3)])
def test_a_generated_graph_is_simple_and_has_its_mean_degree(family, vertices, degree):
    graph = graphs.random_graph(np.random.default_rng(0), family, vertices, degree)
    simple = networkx.Graph(graph.ends.tolist())
    assert simple.number_of_edges() == len(graph.ends) == round(vertices * degree / 2)
    assert not networkx.number_of_selfloops(simple)
    if vertices == 400:
        most = max(count for _, count in simple.degree)
        assert (most > 60) == (family == "heavy_tailed")
        assert (networkx.transitivity(simple) > 0.3) == (family in ("geometric", "toroidal"))


@pytest.mark.parametrize("solver", ["policy", "fms", "tabucol", "dsatur"])
@settings(max_examples=12)
@given(st.lists(edge_lists, min_size=1, max_size=3))
def test_colourings_are_judged_truly_and_searches_find_the_best(solver, drawn):
    given = list(map(small_graph, drawn))
    lines = api.predict(Coloring(colors=2, tries=2, max_flips=3000), given, solver=solver)
    for graph, line in zip(given, lines, strict=True):

        def conflicts(colors, graph=graph):
            return sum(colors[u] == colors[v] for u, v in graph.edges)

        assert line["conflicts"] == conflicts(line["colors"])
        assert (line["status"] == "solved") == networkx.is_bipartite(graph)  # DSATUR is exact here
        if solver != "dsatur":
            assert line["conflicts"] == min(map(conflicts, itertools.product((0, 1), repeat=7)))


@pytest.mark.parametrize("solver", ["policy", "annealing"])
@settings(max_examples=12)
@given(edge_lists, st.randoms())
def test_the_best_cut_of_a_small_signed_graph_is_found(solver, edges, random):
    graph = small_graph(edges)
    networkx.set_edge_attributes(graph, {e: random.choice([1, -1]) for e in graph.edges}, "weight")

    def cut(sides):
        return networkx.cut_size(graph, {v for v in graph if sides[v]}, weight="weight")

    (line,) = api.predict("maxcut", graph, solver=solver)
    assert line["cut"] == cut(line["sides"]) == max(map(cut, itertools.product((0, 1), repeat=7)))


def test_a_matrix_is_a_graph_with_any_weights():
    graph = networkx.petersen_graph()
    matrix = networkx.to_scipy_sparse_array(graph)
    assert api.evaluate("maxcut", matrix)["test/best_cut"] == 12
    assert api.evaluate("maxcut", matrix * 2.5)["test/best_cut"] == 30


WHEEL = [(1, 2), (2, 3), (3, 4), (4, 5), (5, 1), *((6, v) for v in range(1, 6))]
EDGES = "".join(f"e {u} {v}\n" for u, v in WHEEL)
BOTH_WAYS = EDGES + "".join(f"e {v} {u}\n" for u, v in WHEEL)
AS_FOUND = {
    "plain": "p edge 7 10\n" + EDGES,
    "listed twice": "p edge 7 10\n" + BOTH_WAYS,
    "listed and counted twice": "c a\r\np edges 7 20\r\n" + BOTH_WAYS.replace("\n", "\r\n"),
    "counted twice": "p col 7 20\n" + EDGES,
    "a loop and weights": "p edge 7 11\nn 1 5\ne 3 3\n" + EDGES,
    "gset": "7 10\n" + "".join(f"{u} {v} 1\n" for u, v in WHEEL),
}


@pytest.mark.parametrize("name", AS_FOUND)
def test_a_graph_as_found_reads_as_a_clean_one(tmp_path, caplog, name):
    (tmp_path / "graph").write_bytes(AS_FOUND[name].encode())
    (record,) = read_records(Coloring(), tmp_path / "graph", False)
    assert record.data.vertices == 7
    assert sorted((record.data.ends + 1).tolist()) == sorted(map(sorted, WHEEL))
    assert ("self-loops are ignored" in caplog.text) == ("loop" in name)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("p edge 3 1\ne 1 4\n", ["line 2", "4"]),
        ("p edge 3 3\ne 1 2\n", ["cut off"]),
        ("p edge 3 1\nq 1 2\n", ["line 2", "e FROM TO"]),
        ("3 2\n1 2 1\n2 3 7e20\n", ["line 3", "would overflow"]),
        ("3 3\n1 2 1\n2 3 1\n", ["declares 3 edges"]),
        ("a b\nb c\n", ["--task coloring", "--task maxcut"]),
    ],
)
def test_a_bad_graph_is_refused(openlm, text, parts):
    Path("graph").write_text(text)
    openlm("solve", "graph").refused(*parts)


def test_solve_colours_a_graph(openlm, ticking_clock):
    Path("wheel.col").write_text(AS_FOUND["plain"])
    (line,) = openlm("solve", "wheel.col", "--max-flips=2000", "--picture=wheel.png").ok().lines
    assert len(set(line["colors"])) == 4
    assert all(line["colors"][u - 1] != line["colors"][v - 1] for u, v in WHEEL)
    assert Path("wheel.png").read_bytes().startswith(b"\x89PNG")
    result = openlm("solve", "wheel.col", "--colors=3", "--time-limit=0.6", "--solver=tabucol")
    assert (result.code, result.lines[0]["conflicts"]) == (1, 1)


def test_solve_cuts_a_graph_and_keeps_its_names(openlm, ticking_clock):
    Path("G0").write_text(AS_FOUND["gset"])
    assert openlm("solve", "G0", "--time-limit=2").ok().lines[0]["cut"] == 7
    Path("towns.csv").write_text('source,target\n"New York",Zürich\nZürich,=A1\n', "utf-8")
    (line,) = openlm("solve", "towns.csv", "--task=maxcut").ok().lines
    assert (line["vertices"], line["cut"]) == (["New York", "Zürich", "=A1"], 2)


def test_a_mix_trains_one_policy_for_all_its_parts(openlm):
    small = ["data.length=20", "data.curriculum=null", "data.test_length=20", "data.val_size=2"]
    openlm("train", "task=mix", *small, "trainer.max_steps=2", "logger=csv", "hydra.run.dir=m").ok()
    assert read_json("m/metrics.json")["test/instances"] == 30
    policy = api.load_policy("m/checkpoints/last.ckpt")
    parts = {line["part"] for line in api.predict(policy, length=20, count=20)}
    assert parts == {"sat", "coloring", "maxcut"}
    assert api.evaluate(policy, networkx.cycle_graph(4), task="maxcut")["test/best_cut"] == 4


def test_the_bundled_colouring_policy_needs_fewer_steps_than_fms():
    task = Coloring(tries=2, max_flips=300_000)
    ours, theirs = (
        api.evaluate(task, length=500, density=4.2, count=8, solver=solver)["test/median_flips"]
        for solver in ("policy", "fms")
    )
    assert 2 * ours < theirs


@needs_data
def test_the_benchmark_graphs():
    records = {r.id: r.data for r in read_records(Coloring(), DATA / "dimacs-col", False)}
    sizes = {name: (graph.vertices, len(graph.ends)) for name, graph in records.items()}
    assert (len(sizes), sizes["homer.col"], sizes["queen8_8.col"]) == (14, (561, 1628), (64, 728))
    for solver in ("policy", "annealing"):
        cut = api.evaluate(MaxCut(tries=4), DATA / "gset/G14", solver=solver)["test/best_cut"]
        assert 3026 < cut <= 3064


def test_numpy_and_tuple_names_name_vertices():
    (line,) = api.predict("shortest_path", networkx.from_edgelist(np.array([[0, 1], [1, 2]])))
    assert line["predecessors"] == [None, 0, 1]
    grid = networkx.grid_2d_graph(1, 2)
    (line,) = api.predict("shortest_path", grid, settings={"task.source": (0, 1)})
    assert line["predecessors"] == ["(0, 1)", None]


def test_a_timed_cut_cools_in_time_whatever_the_most_flips(openlm, ticking_clock):
    networkx.write_edgelist(networkx.gnm_random_graph(100, 400, seed=0), "edges")
    timed = "solve", "edges", "--task=maxcut", "--solver=annealing", "--time-limit=1"
    assert openlm(*timed, "--max-flips=1000000000").ok().lines == openlm(*timed).ok().lines


@pytest.mark.parametrize(("task", "suffix"), [("coloring", ".col"), ("shortest_path", ".gr")])
def test_a_damaged_file_does_not_sink_its_folder(openlm, task, suffix):
    good = AS_FOUND["plain"]
    Path("set").mkdir()
    for name, text in (("a", good), ("b", good[:-6]), ("c", good)):
        Path("set", name + suffix).write_text(text)
    result = openlm("solve", "set", "--task", task, *["--max-flips=99"] * (task != "shortest_path"))
    assert (result.code, [line["id"][0] for line in result.lines]) == (2, ["a", "c"])
    assert f"b{suffix}" in result.err


def test_a_picture_has_the_format_of_its_name(openlm):
    Path("g.col").write_text(AS_FOUND["plain"])
    openlm("solve", "g.col", "--max-flips=99", "--picture=g.jpg").ok()
    assert Path("g.jpg").read_bytes().startswith(b"\xff\xd8")
    openlm("solve", "g.col", "--picture=g.docx").refused("--picture", "png")


def test_a_reactive_tenure_frees_a_trapped_tabucol():
    graph = networkx.convert_node_labels_to_integers(
        networkx.complement(networkx.gnp_random_graph(80, 0.08, seed=1))
    )
    task = Coloring(colors=30, tries=8, max_flips=40_000)
    fixed, reactive = (
        api.evaluate(task, graph, solver=TabuCol(0.0, 2, reacts))["test/mean_unsatisfied"]
        for reacts in (False, True)
    )
    assert reactive < fixed - 1
