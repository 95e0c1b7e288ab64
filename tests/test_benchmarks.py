"""The benchmarks at tiny sizes: that they run and that their contenders agree, never how fast."""

import re

import numpy as np
import pytest
from scipy.stats import binomtest

import openlm as api
from benchmarks.paper.intervals import wilson
from benchmarks.programs import __main__ as programs
from benchmarks.programs.mps import write_mps
from benchmarks.programs.tables import primal_integral
from benchmarks.results.study import TEST_SEED
from benchmarks.routes import __main__ as routes
from benchmarks.routes.guided_local_search import solve_with_or_tools
from benchmarks.speed.harness import require
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.problem import MixedProblem
from openlm.problems.reading import read_records
from openlm.problems.routes.instance import ROUNDINGS, RoutingInstance
from tests.helpers import DATA, ROOT, python

FROM_CHECKOUT = {"PYTHONPATH": str(ROOT)}


def tables_in(text):
    """Each title's rows, as dictionaries. A table with a missing or broken figure fails here."""
    tables = {}
    for title, body in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", text, re.MULTILINE):
        header, _, *rows = (line[2:-2].split(" | ") for line in body.splitlines())
        assert rows or not DATA.is_dir(), title
        for row in rows:
            assert len(row) == len(header), (title, row)
            assert any(row[1:]), (title, row)
            assert not re.search(r"\b(nan|inf|None)\b", " ".join(row)), (title, row)
        tables[title] = [dict(zip(header, row, strict=True)) for row in rows]
    return tables


def table_of(tables, start):
    return next(rows for title, rows in tables.items() if title.startswith(start))


def test_the_speed_benchmarks_run(tmp_path):
    options = "--quick", "--repeats=1", f"--beside={ROOT}"
    python(tmp_path, "-m", "benchmarks.speed", *options, env=FROM_CHECKOUT).ok()
    (results,) = tmp_path.rglob("results.md")
    tables = tables_in(results.read_text())
    ours, *peers = table_of(tables, "Rollout:")
    assert (ours[""], ours["relative time"]) == ("openlm.solve and openlm.verify", "1")
    assert all(float(row["relative time"].replace(",", "")) > 0 for row in peers)
    flips = {row[""]: int(row["flips"].replace(",", "")) for row in table_of(tables, "Flips")}
    assert 0 < flips["learned, tensors"] < flips["learned, kernel"]
    assert any("openlm solve" in row[""] for row in table_of(tables, "Beside"))
    with pytest.raises(SystemExit, match="disagree"):
        require(False, "anything")


def test_the_gpu_benchmark_runs_in_emulation(tmp_path):
    out = python(tmp_path, "-m", "benchmarks.gpu", "--emulate", env=FROM_CHECKOUT).ok().out
    tables = tables_in(out)
    assert all(title.endswith("(emulated: these times mean nothing)") for title in tables)
    assert table_of(tables, "The search (")[0]["work"] == "40 flips"
    assert table_of(tables, "The search on binary")[0]["work"] == "40 steps on covers"


def test_every_table_of_results_is_made(tmp_path):
    data = [f"--data={DATA}"] * DATA.is_dir()
    python(tmp_path, "-m", "benchmarks.results", "--quick", *data, env=FROM_CHECKOUT).ok()
    (results,) = tmp_path.rglob("results.md")
    tables = tables_in(results.read_text())
    small = {
        row["solver"]: row
        for row in table_of(tables, "Small 3-SAT")
        if "generated" in row["formulas"]
    }
    # The benchmark's figure is the one that a user would get.
    settings = {"task.tries": 1, "task.max_flips": 50}
    own = api.evaluate("sat", solver="paws", length=10, count=2, seed=TEST_SEED, settings=settings)
    assert small["PAWS"]["median flips"] == f"{own['test/median_flips']:,.0f}"
    assert [row["trained on"] for row in table_of(tables, "Transfer")] == [
        "nothing",
        "SAT",
        "colouring",
        "Max-Cut",
        "the mix",
    ]
    assert results.with_name("objectives.png").exists()


def test_the_routing_benchmark_gives_a_users_figure_and_resumes(tmp_path, monkeypatch, capsys):
    words = ["routes", "--quick", f"--resume={tmp_path}", "--only", "training", "large"]
    monkeypatch.setattr("sys.argv", words)
    routes.main()
    saved = (tmp_path / "rows.jsonl").read_text()
    (row,) = table_of(tables_in((tmp_path / "results.md").read_text()), "300 varied")
    (line,) = api.predict("cvrp", tmp_path / "varied-300.vrp", time_limit=0)
    assert row["cost"] == f"{line['cost']:,}"
    routes.main()
    assert (tmp_path / "rows.jsonl").read_text() == saved


def test_or_tools_routes_are_read_back_rightly():
    points = np.array([[0.0, 0], [3, 4], [6, 8], [-3, 4]])
    instance = RoutingInstance(points, np.array([0, 4, 6, 5]), 10, ROUNDINGS["EUC_2D"])
    assert sorted(map(sorted, solve_with_or_tools(instance, 0.05))) == [[1, 2], [3]]


def test_the_benchmark_of_programs_verifies_its_peers_and_resumes(tmp_path, monkeypatch):
    contenders = "--contenders", "tuned", "local search", "HiGHS", "CP-SAT"
    words = "--quick", f"--resume={tmp_path}", "--only", "families", "large", "--families=knapsack"
    monkeypatch.setattr("sys.argv", ["programs", *words, *contenders])
    programs.main()
    saved = (tmp_path / "rows.jsonl").read_text()
    (row,) = table_of(tables_in((tmp_path / "results.md").read_text()), "Percent above")
    assert row["tuned"] == row["HiGHS"] == row["CP-SAT"] == "0.00 ± 0.00"
    programs.main()
    assert (tmp_path / "rows.jsonl").read_text() == saved


def test_a_peer_gets_the_same_program(tmp_path):
    for name in ("roster", "job_shop", "auction"):
        program = FAMILIES[name](np.random.default_rng(0), 20).linear
        write_mps(program, tmp_path / "a.mps")
        (record,) = read_records(MixedProblem(), tmp_path / "a.mps", for_policy=False)
        read = record.data.program.linear
        assert (read.costs == program.costs * (-1 if program.maximize else 1)).all()
        assert (read.matrix != program.matrix).nnz == 0
        for part in ("lower", "upper", "least", "most", "is_whole"):
            assert (getattr(read, part) == getattr(program, part)).all()


def test_the_primal_integral_counts_the_time_without_a_solution():
    history = [(2.0, 20.0), (6.0, 10.0), (11.0, 5.0)]
    assert primal_integral(history, best=10, seconds=10) == pytest.approx(0.2 + 0.4 * 0.5)


@pytest.mark.parametrize("solved", [0, 37, 1487, 2000])
def test_wilsons_interval_equals_scipys(solved):
    expected = binomtest(solved, 2000).proportion_ci(method="wilson")
    assert wilson(solved / 2000, 2000) == pytest.approx(tuple(expected), abs=1e-6)


def test_reproduce_prints_its_tables_and_plots(openlm, monkeypatch, capfd, tmp_path):
    from benchmarks.paper import __main__ as paper
    from openlm.runs.folder import RunFolder

    def run(command, folder, *overrides, threads=None):  # in this process, to save the imports
        openlm(command, *overrides, "logger=csv", f"hydra.run.dir={folder}").ok()
        return RunFolder(folder)

    tiny = [
        "trainer.max_steps=2",
        "data.length=32",
        "data.curve_lengths=[512]",
        "data.curve_size=4",
    ]
    monkeypatch.setattr(paper, "run", run)
    monkeypatch.setattr(
        paper,
        "train_policies",
        lambda folder, extra: {
            name: run("train", folder / name, *own, *extra) for name, own in paper.POLICIES.items()
        },
    )
    monkeypatch.setattr("sys.argv", ["paper", "--size=20", "--length=32", *tiny])
    paper.main()
    out = capfd.readouterr().out
    assert out.count("paper; not run") == 2
    assert "+ two hidden layers (= default)" in out
    assert "proved for every length" in out
    assert {path.name for path in tmp_path.rglob("*.png")} == {"ablation.png", "length.png"}
