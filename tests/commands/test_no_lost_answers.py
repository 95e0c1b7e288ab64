"""Every input gets an answer or a named failure, and a run that cannot finish does not start."""

import zipfile
from pathlib import Path

import networkx
import pytest
import torch

import openlm as api
from openlm.core import memory, stop
from openlm.runs import finding
from openlm.runs.folder import RunFolder
from openlm.search import problems
from openlm.tasks.coloring.task import Coloring
from tests.helpers import QUICK, read_json

TRIANGLE = "p edge 3 3\ne 1 2\ne 2 3\ne 1 3\n"
BRIEF = "data.val_size=1", "data.test_size=1", "data.test_length=20", "task.max_flips=50"


def folder_of(**files):
    Path("set").mkdir()
    for name, text in files.items():
        Path("set", name.replace("_", ".")).write_text(text)
    return "set"


def write_col(graph):
    edges = "".join(f"e {u + 1} {v + 1}\n" for u, v in graph.edges)
    Path("g.col").write_text(f"p edge {len(graph)} {graph.number_of_edges()}\n{edges}")
    return "g.col"


@pytest.fixture
def nogoods_made(monkeypatch):
    counts = []
    index = problems.index

    def counting(nogoods):
        counts.append(len(nogoods.variable) * nogoods.values)
        return index(nogoods)

    monkeypatch.setattr(problems, "index", counting)
    return counts


def test_a_file_that_outlasts_the_limit_costs_only_its_own_answer(openlm, monkeypatch):
    parse = Coloring.parse

    def slow(self, source):
        if source.id == "b.col":
            raise stop.OutOfTime
        return parse(self, source)

    monkeypatch.setattr(Coloring, "parse", slow)
    result = openlm("solve", folder_of(a_col=TRIANGLE, b_col=TRIANGLE, c_col=TRIANGLE))
    statuses = [(line["id"], line["status"]) for line in result.lines]
    assert statuses == [("a.col", "solved"), ("b.col", "gave_up"), ("c.col", "solved")]
    assert result.code == 1


@pytest.mark.parametrize(
    "cut_off", ["3 3\n1 2 1\n2 3 1\n", "3 3\n1 2 1\n2 3 1\n3 1", "1 2\n2 3\n3"]
)
def test_a_cut_off_file_of_any_format_is_damage(openlm, cut_off):
    folder = folder_of(a="3 1\n1 2 1\n", b=cut_off, c="1 2\n2 3\n", README="See the paper\n")
    result = openlm("solve", folder, "--task=maxcut", "--max-flips=9")
    assert (result.code, [line["id"] for line in result.lines]) == (2, ["a", "c"])
    openlm("evaluate", "task=maxcut", "solver=annealing", f"data.test_path={folder}").refused(
        "set/b"
    )


def test_a_list_of_names_in_an_archive_is_no_graph(openlm):
    names = "1 Alice\n2 Bob\n3 Carol\n"
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("friends.txt", "1 2\n2 3\n")
        archive.writestr("people.txt", names)
    result = openlm("solve", "set.zip", "--task=coloring", "--max-flips=99").ok()
    assert [line["id"] for line in result.lines] == ["friends.txt"]
    assert "does not read: people.txt" in " ".join(result.err.split())


def test_a_file_that_may_be_a_graph_of_two_sides_is_never_skipped(openlm):
    Path("set").mkdir()
    Path("set/friends.txt").write_text("1 2\n2 3\n")
    Path("set/likes.txt").write_text("Ann tea\nAnn jam\nBob tea\n")
    solve = "solve", "set", "--task=coloring", "--max-flips=99"
    openlm(*solve).refused("likes.txt", "--format")
    assert len(openlm(*solve, "--format=edges").ok().lines) == 2


@pytest.mark.parametrize("solver", ["policy", "tabucol", "dsatur"])
@pytest.mark.parametrize("seed", range(3))
def test_a_colouring_is_never_worse_than_greedy_and_says_whose_it_is(openlm, solver, seed):
    graph = networkx.gnp_random_graph(60, 0.5, seed=seed)
    (line,) = openlm("solve", write_col(graph), "--max-flips=0", "--solver", solver).ok().lines
    assert all(line["colors"][u] != line["colors"][v] for u, v in graph.edges)
    assert len(set(line["colors"])) <= max(networkx.greedy_color(graph).values()) + 1
    assert line.get("found_by") == "greedy" or solver == "dsatur"


def test_a_search_improves_on_greedy_unless_it_would_not_fit(openlm, monkeypatch, nogoods_made):
    path = write_col(networkx.gnp_random_graph(60, 0.5, seed=0))
    (searched,) = openlm("solve", path, "--max-flips=5000").ok().lines
    monkeypatch.setattr(memory, "host_share", lambda: 10**5)
    nogoods_made.clear()
    result = openlm("solve", path, "--max-flips=5000").ok()
    assert "--solver tabucol needs none" in " ".join(result.err.split())
    assert "found_by" not in searched
    assert max(searched["colors"]) < max(result.lines[0]["colors"])
    (tabu,) = openlm("solve", path, "--max-flips=5000", "--solver=tabucol").ok().lines
    assert max(tabu["colors"]) < max(result.lines[0]["colors"])
    assert not any(nogoods_made)
    openlm("solve", path, "--colors=9").refused("nogood for each edge and colour", "tabucol")


def test_memory_follows_the_graph_and_not_the_colours(openlm, monkeypatch, nogoods_made):
    monkeypatch.setattr("openlm.tasks.coloring.task.FEW_NOGOODS", 1000)
    path = write_col(networkx.complete_graph(40))
    for flags in (["--colors=1000"], ["--solver=dsatur"]):
        assert len(set(openlm("solve", path, *flags).ok().lines[0]["colors"])) == 40
    assert openlm("solve", path, "--solver=dsatur", "--colors=39").lines[0]["conflicts"] == 1
    assert not any(nogoods_made)


def test_a_formula_that_lacks_its_last_zero_is_never_refuted(openlm):
    Path("f.cnf").write_text("p cnf 12 2\n-1 0\n1")
    openlm("solve", "f.cnf", "--solver=cadical").refused("line 3", "cut off")


def test_a_resumed_run_scores_its_best_again(openlm):
    def best(folder):
        contents = torch.load(f"{folder}/checkpoints/best.ckpt", weights_only=True)
        return contents["global_step"], contents["validation_score"]

    openlm("train", *QUICK, "hydra.run.dir=run").ok()
    kept = torch.load("run/checkpoints/best.ckpt", weights_only=True)
    last = torch.load("run/checkpoints/last.ckpt", weights_only=True)
    last["state_dict"] = {key: 0 * weight for key, weight in last["state_dict"].items()}
    torch.save(last, "run/checkpoints/last.ckpt")  # later steps are now worse than the best
    more = *QUICK, "trainer.max_steps=21"
    openlm("train", *more, "ckpt_path=run/checkpoints/last.ckpt", "hydra.run.dir=new").ok()
    assert best("new") == best("run") == (kept["global_step"], 1)

    Path("val.jsonl").write_text('{"bits": "1", "target": 1, "checkpoints": []}\n')
    torch.save(kept | {"validation_score": 2.0}, "run/checkpoints/best.ckpt")
    openlm("train", *more, "data.val_path=val.jsonl", "ckpt_path=auto", "hydra.run.dir=run").ok()
    assert best("run")[1] == 1


@pytest.mark.parametrize("task", ["coloring", "maxcut"])
@pytest.mark.parametrize(("objective", "flips"), [("reinforce", 400), ("ppo", 200)])
def test_a_policy_gradient_gets_short_searches(openlm, task, objective, flips):
    run = f"task={task}", f"objective={objective}", *BRIEF, "logger=csv", "hydra.run.dir=run"
    for steps in (1, 2):
        openlm("train", *run, f"trainer.max_steps={steps}", "ckpt_path=auto").ok()
    config = RunFolder(Path("run")).config()
    assert (config["task"]["train_flips"], config["data"]["curriculum"]) == (flips, None)
    assert read_json("run/metrics.json")["train/steps"] == 2


def test_a_stage_that_cannot_be_trained_is_refused_before_the_first(openlm, monkeypatch):
    for module in ("search.engine", "learn.stages"):
        monkeypatch.setattr(f"openlm.{module}.MOST_CHOICES", 20_000)
    limits = "task.train_flips_per_variable=5", "data.curriculum=[6,200]", "task.train_variety=0"
    run = "task=coloring", "objective=reinforce", *limits, *BRIEF, "hydra.run.dir=run"
    openlm("train", *run, "logger=csv").refused("stage 2 of data.curriculum")
    assert not Path("run/checkpoints").exists()


def test_a_length_that_is_given_replaces_the_presets_curriculum(monkeypatch):
    lengths = set()
    instance = Coloring.instance

    def noting(self, rng, length, density):
        lengths.add(length)
        return instance(self, rng, length, density)

    monkeypatch.setattr(Coloring, "instance", noting)
    api.train("coloring", length=12, steps=4, settings={"task.train_variety": 0})
    assert lengths == {12}


def test_what_the_user_has_given_settles_the_task_or_the_error_names_the_flag(openlm):
    Path("exams.csv").write_text("Exam A;Exam B;Shared students\nart;law;3\nlaw;music;2\n")
    cuts = "--ckpt", finding.locate("bundled", "maxcut_weighted"), "--max-flips=99"
    openlm("solve", "exams.csv", *cuts).refused("'Exam A,Exam B,Shared students'")
    named = "--columns=Exam A,Exam B,Shared students"
    assert openlm("solve", "exams.csv", *cuts, named).ok().lines[0]["cut"] == 5
    Path("grid").write_text("1 2 3 4\n5 6 7 8\n9 10 11 12\n13 14 15 0\n")
    openlm("solve", "grid", "--goal", " ".join(map(str, range(16)))).refused("on one line")
    Path("not_on_path.py").write_text("")
    openlm("solve", "grid", "--import=not_on_path").refused("PYTHONPATH=.")
