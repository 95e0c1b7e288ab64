"""The commands and the Python functions agree, and a formula or a program needs no torch."""

import importlib
import json
import re
from pathlib import Path

import networkx
import numpy as np
import pytest
import torch

import openlm as api
from openlm.configuration.composer import compose
from openlm.core import keys
from openlm.core.noise import Noise
from openlm.core.problem import fields_of
from openlm.core.task import TASKS
from openlm.experiment import by_table
from openlm.problems.built_in import BUILT_IN
from openlm.runs import ckpt, finding, tables
from openlm.runs.folder import RunFolder
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.sat.structured import coloring_formula
from openlm.tasks.sat.task import SAT
from tests.helpers import ROOT, python, read_json, read_lines
from tests.tasks.programs.helpers import SAMPLES


def write_formula(name, formula):
    numbers = np.insert(formula.literals, np.cumsum(formula.sizes), 0)
    header = f"p cnf {formula.variables} {len(formula.sizes)}\n"
    Path(name).write_text(header + " ".join(map(str, numbers)) + "\n")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("formulas").mkdir()
    rng = np.random.default_rng(0)
    write_formula("formulas/random.cnf", SAT().instance(rng, 60, 4.0))
    write_formula("formulas/structured.cnf", coloring_formula(rng, 300))
    Path("formulas/units.cnf").write_text("p cnf 3 3\n1 0\n-1 2 0\n-2 3 0\n")
    Path("programs").mkdir()
    for name, text in SAMPLES.items():
        Path("programs", name).write_text(text)


@pytest.mark.parametrize(
    ("task", "folder"),
    [("sat", "formulas"), ("binary_program", "programs"), ("maxsat", "programs")],
)
def test_a_folder_gets_the_lines_that_predict_gives_by_table_and_by_network(openlm, task, folder):
    result = openlm("solve", folder, "--task", task, "--max-flips", 5000, "--seed", 3).ok()
    assert len(result.lines) > 1
    assert result.lines == api.predict(task, folder, max_flips=5000, seed=3)
    assert result.lines == api.predict(task, folder, max_flips=5000, seed=3, solver="policy")


def test_a_folder_with_an_unsolved_file_exits_with_1(openlm):
    Path("formulas/none.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    result = openlm("solve", "formulas", "--max-flips", 5000)
    assert (result.code, result.lines[0]["status"]) == (1, "unsatisfiable")


def test_batches_get_the_policy_and_the_simplification_that_solve_uses(openlm):
    lines = api.predict("sat", "formulas")
    assert set(lines[2]["flips"]) == {0}
    for number, name in enumerate(["sat", "sat_structured"]):
        policy = api.load_policy(finding.BUNDLED / f"{name}.ckpt")
        alone = api.predict(policy, "formulas", task="sat", settings={"task.simplify": True})
        assert [one == lines[n] for n, one in enumerate(alone[:2])] == [number == 0, number == 1]
    given = "task=sat", "ckpt_path=bundled", "data.test_path=formulas", "logger=csv"
    openlm("evaluate", *given, "hydra.run.dir=run").ok()
    assert read_lines("run/predictions.jsonl") == lines
    assert max(api.predict("sat", "formulas", settings={"task.simplify": False})[2]["flips"]) > 0


def test_a_scrambled_cube_is_solved_whichever_way_it_is_asked(openlm):
    Path("cube.txt").write_text("R U F' D2 L B\n")
    (line,) = api.predict("puzzle", "cube.txt")
    assert line["status"] == "solved"
    assert openlm("solve", "cube.txt").ok().lines == [line]
    given = "task=puzzle", "ckpt_path=bundled", "data.test_path=cube.txt", "logger=csv"
    openlm("evaluate", *given, "hydra.run.dir=run").ok()
    assert read_lines("run/predictions.jsonl") == [line]
    assert read_json("run/run.json")["solver"] == "beam"


def test_a_graph_gets_the_fewest_colours_unless_their_number_is_set():
    wheel = networkx.wheel_graph(8)
    (line,) = api.predict("coloring", wheel, max_flips=500)
    assert (line["status"], len(set(line["colors"]))) == ("solved", 4)
    for task, settings in (("coloring", {"task.colors": 3}), (Coloring(colors=3), None)):
        assert api.predict(task, wheel, max_flips=500, settings=settings)[0]["status"] == "gave_up"


@pytest.mark.parametrize("solver", [None, "policy"])
def test_loading_a_policy_is_not_counted_in_a_time_limit(ticking_clock, monkeypatch, solver):
    def slowly(task, record, find=finding.bundled_for):
        for _ in range(1000):
            api.core.clock.time.perf_counter()
        return find(task, record)

    monkeypatch.setattr(finding, "bundled_for", slowly)
    (line,) = api.predict("sat", "formulas/random.cnf", time_limit=5, solver=solver)
    assert line["status"] == "solved"


def test_formulas_and_programs_load_no_torch_and_answering_loads_no_lightning(tmp_path):
    for task, folder in (
        ("sat", "formulas"),
        ("binary_program", "programs"),
        ("maxsat", "programs"),
        ("mip", "programs"),
    ):
        api.predict(task, folder, max_flips=1)  # the tables are filled once
    Path("job.py").write_text(
        "import sys, openlm, openlm.cli\n"
        "for name in ('formulas/random.cnf', 'formulas', 'programs/a.lp', 'programs/a.wcnf'):\n"
        "    assert openlm.cli.main(['solve', name, '--max-flips=5000']) in (0, 10)\n"
        "program = openlm.search.BinaryProgram([1, 2], [[1, 1]], 1)\n"
        "assert openlm.predict('binary_program', program, max_flips=9)[0]['cost'] == 1\n"
        "assert 'torch' not in sys.modules\n"
        "openlm.predict('sat', length=5, density=1, count=1)\n"
        "openlm.predict('openxor', length=8, count=1)\n"
        "assert 'lightning' not in sys.modules\n"
    )
    python(tmp_path, "job.py", fresh=True).ok()


def test_a_table_is_kept_by_its_ckpts_contents_and_survives_damage(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    filled, fill = [], by_table._tabulate
    monkeypatch.setattr(by_table, "_tabulate", lambda *given: filled.append(1) or fill(*given))

    def flips():
        tables._latest.clear()
        settings = {"ckpt_path": "mine.ckpt"}
        return api.predict("sat", "formulas/random.cnf", max_flips=10**5, settings=settings)[0][
            "flips"
        ]

    policy = api.load_policy(task="sat")
    ckpt.save(Path("mine.ckpt"), policy)
    first = flips()
    assert (flips(), len(filled)) == (first, 1)
    (kept,) = Path("cache").rglob("*.npz")
    kept.write_bytes(kept.read_bytes()[:5000])
    assert (flips(), len(filled)) == (first, 2)
    policy.network.weights.mul_(0.7)
    ckpt.save(Path("mine.ckpt"), policy)
    assert flips() != first


def test_a_network_that_has_changed_does_not_get_its_earlier_table():
    policy = api.load_policy(task="sat")
    before = api.predict(policy, "formulas/random.cnf", task="sat")
    policy.network.weights.mul_(0.7)
    assert api.predict(policy, "formulas/random.cnf", task="sat") != before
    assert api.predict("sat", "formulas/random.cnf") == before


def test_numpys_keys_are_those_of_the_tensors():
    noise, key = Noise.of(2**70, "solve", torch.tensor([5])), keys.key_of(2**70, "solve", 5)
    assert (
        keys.fork(keys.repeat(key, 3), "task").tolist()
        == noise.repeat(3).fork("task").keys.tolist()
    )


def test_the_table_of_built_in_tasks_agrees_with_them():
    kinds = {name: TASKS.find(name, built_in=True) for name in TASKS.built_in_names()}
    assert kinds.keys() - BUILT_IN.keys() == {"mix"}  # it reads no files
    for field in {field for known in BUILT_IN.values() for field in known.fields}:
        having = {name for name, kind in kinds.items() if field in fields_of(kind)}
        # No flag makes MaxSAT of a CNF file.
        assert having - {"maxsat"} == {x for x, known in BUILT_IN.items() if field in known.fields}


@pytest.mark.parametrize("task", ["sat", "coloring", "maxcut"])
def test_a_preset_trains_the_kind_of_policy_that_is_bundled(task):
    bundled, trained = api.load_policy(task=task), api.train(task, length=20, steps=1)
    assert trained.task.features == bundled.task.features
    assert json.dumps(trained.network.settings) == json.dumps(bundled.network.settings)
    recipe, preset = (
        ckpt.read(finding.locate("bundled", task))[ckpt.KEY]["recipe"],
        compose("train", {"task": task}),
    )
    assert all(preset[group] == recipe[group] for group in ("objective", "optimizer"))


@pytest.mark.parametrize(
    ("typed", "features", "hidden"),
    [
        (["task=sat", "objective=reinforce"], 12, 32),
        (["task=sat", "model.hidden_dim=4"], 12, 4),
        (["task=coloring", "model=mlp_16"], 24, 16),
        (["task=maxcut", "task.features=[breaks,age]"], ("breaks", "age"), 8),
    ],
)
def test_a_choice_that_does_not_suit_a_table_gets_the_recipe_for_networks(
    openlm, typed, features, hidden
):
    small = (
        "data.length=10 data.test_length=12 data.test_size=1 data.val_size=1 trainer.max_steps=1"
    )
    result = openlm(
        "train", *typed, *small.split(), "task.max_flips=9", "logger=csv", "hydra.run.dir=run"
    ).ok()
    assert "_mlp" in result.err
    policy = api.load_policy("run/checkpoints/last.ckpt")
    assert (policy.task.features, policy.network.settings["hidden_dim"]) == (features, hidden)


def users_file(name, text):
    path = Path("mine", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"# @package _global_\n{text}")


TINY = "--config-dir=mine data.length=12 data.test_length=12 data.test_size=1 data.val_size=1"
TINY = [*TINY.split(), "task.max_flips=9", "logger=csv", "hydra.run.dir=run"]


@pytest.mark.parametrize(
    ("task", "objective", "target"),
    [("coloring", "cmaes", "CMAES"), ("sat", "es", "Evolution"), ("sat", "reinforce", "Reinforce")],
)
def test_what_a_users_file_says_is_kept_even_where_the_preset_agrees(
    openlm, task, objective, target
):
    picks = f"override /task: {task}, override /objective: {objective}, override /model: mlp_8"
    users_file(
        "experiment/own", f"defaults: [{picks}]\noptimizer: {{lr: 0.06}}\ndata: {{batch_size: 1}}"
    )
    openlm("train", *TINY, "experiment=own", "trainer.max_steps=1").ok()
    config = RunFolder(Path("run")).config()
    assert config["objective"]["_target_"].endswith(target)
    assert (config["optimizer"]["lr"], config["data"]["batch_size"]) == (0.06, 1)
    assert config["task"]["features"] in (12, 24)


def test_a_users_task_that_builds_on_a_preset_gets_its_recipe_for_networks(openlm):
    users_file("task/four", "defaults: [sat]\ntask: {clause_size: 4}\noptimizer: {lr: 0.02}")
    words = "train", *TINY, "task=four", "objective=reinforce", "ckpt_path=auto"
    openlm(*words, "trainer.max_steps=1").ok()
    task = api.load_policy("run/checkpoints/last.ckpt").task
    assert (task.features, task.clause_size) == (12, 4)
    users_file("task/four", "defaults: [sat]\ntask: {clause_size: 4}\noptimizer: {lr: 0.005}")
    openlm(*words, "trainer.max_steps=2").refused("optimizer.lr was 0.02")


def test_a_default_value_is_a_choice_in_a_users_file_and_in_an_object(openlm):
    users_file("experiment/raw", "defaults: [override /task: sat]\ntask: {simplify: false}")
    given = "experiment=raw", "ckpt_path=bundled", "data.test_path=formulas/units.cnf", "logger=csv"
    openlm("evaluate", "--config-dir=mine", *given, "hydra.run.dir=run").ok()
    lines = api.predict(SAT(simplify=False), "formulas/units.cnf")
    assert read_lines("run/predictions.jsonl") == lines
    assert max(lines[0]["flips"]) > 0


def test_no_argument_of_predict_is_dropped():
    graph = networkx.petersen_graph()
    by_name = api.predict("sat", graph, task="coloring")
    assert by_name == api.predict(api.load_policy(task="sat"), graph, task="coloring")
    assert by_name != api.predict("coloring", graph)
    for key, policy in (("ckpt_path", api.load_policy(task="sat")), ("data.test_path", "sat")):
        with pytest.raises(api.InputError, match=f"{key}, but not both"):
            api.predict(policy, "formulas", settings={key: "other"})
    Path("cube.txt").write_text("R U\n")
    assert api.predict("puzzle", "cube.txt", settings={"solver.width": 8})[0]["width"] == 8


def test_the_docs_file_format_works_and_an_imported_ckpt_tells_its_task(openlm, monkeypatch):
    (code,) = re.findall(
        r"```py\n(@dataclass.*?)```", (ROOT / "docs/tasks.md").read_text(), re.DOTALL
    )
    imports = "from sorting import *\nfrom openlm.tasks import FileFormat, Record\n"
    Path("sorting_files.py").write_text(imports + code)
    Path("list.nums").write_text("0.3 0.1 0.2")
    monkeypatch.syspath_prepend(".")
    task = importlib.import_module("sorting_files").SortingFiles()
    api.check_task(task, 4, path="list.nums")
    ckpt.save(Path("mine.ckpt"), api.train(task, length=4, steps=30, lr=0.01))
    result = openlm("solve", "list.nums", "--import=sorting_files", "--ckpt=mine.ckpt").ok()
    assert result.lines[0]["answer"] == [1, 2, 0]
