"""One run to a folder, stops and limits that every phase heeds, and no setting ignored."""

import errno
import os
import re
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

import openlm as api
from openlm.core import compiling, stop
from openlm.core.task import TASKS
from openlm.kernels.nogoods import searches
from openlm.problems.sat.problem import Satisfiability
from openlm.runs import ckpt
from openlm.search import engine
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from tests.commands.test_resume import TRAIN, signal_at
from tests.commands.test_sweeps import offline_run
from tests.helpers import (
    FIGURE_1,
    QUICK,
    ROOT,
    SMALL,
    SMALL_TEST,
    python,
    read_json,
    spawn,
    wait_for,
    write_lines,
)

UNSATISFIABLE = "p cnf 2 4\n1 2 0\n-1 2 0\n1 -2 0\n-1 -2 0\n"
TINY_SAT = [
    "experiment=sat_mlp",
    "data.length=8",
    "data.batch_size=2",
    "data.val_size=2",
    "logger=csv",
]


def test_a_folder_in_use_is_refused_and_a_killed_run_does_not_block_it(openlm, tmp_path):
    process = spawn(
        tmp_path,
        TRAIN,
        *QUICK,
        "trainer.max_steps=9999999",
        "ckpt_every=9999999",
        "hydra.run.dir=same",
    )
    wait_for((tmp_path / "same/curves.csv").exists, process)
    openlm("train", *QUICK, "seed=1", "hydra.run.dir=same").refused("in use")
    assert "\nseed: 0\n" in Path("same/config.yaml").read_text()
    process.kill()
    process.wait()
    openlm("train", *QUICK, "seed=1", "hydra.run.dir=same").ok()


@pytest.fixture
def signal_inside(monkeypatch):
    """Send a signal a moment after the `call`-th call of a function has begun."""
    monkeypatch.setattr(stop, "GRACE", 0.1)

    def arrange(owner, name, signum, call=1, instead=None):
        original, calls = getattr(owner, name), []

        def watched(*arguments, **options):
            calls.append(1)
            if len(calls) != call:
                return original(*arguments, **options)
            threading.Timer(0.2, os.kill, (os.getpid(), signum)).start()
            return (instead or original)(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    return arrange


@pytest.mark.parametrize(("signum", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_while_formulas_are_made_saves_the_finished_steps(
    openlm, signal_inside, signum, code
):
    generate = SAT.generate
    signal_inside(SAT, "generate", signum, 4, lambda task, noise, *_: generate(task, noise, 300, 5))
    result = openlm("train", *TINY_SAT, "hydra.run.dir=run")
    assert (result.code, "Traceback" in result.err) == (code, False)
    assert ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"] == 3


@pytest.mark.parametrize(("split", "steps"), [("val", 2), ("test", 3)])
def test_a_signal_ends_an_endless_validation_or_test(openlm, signal_inside, split, steps):
    Path("unsat.cnf").write_text(UNSATISFIABLE)
    signal_inside(searches, "run", signal.SIGTERM)
    endless = [f"data.{split}_path=unsat.cnf", "task.max_flips=60000000000", "trainer.max_steps=3"]
    validation = "trainer.val_check_interval=2" if split == "val" else "trainer.limit_val_batches=0"
    assert openlm("train", *TINY_SAT, *endless, validation, "hydra.run.dir=run").code == 143
    assert ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"] == steps
    assert read_json("run/run.json")["status"] == "stopped"


def for_ever(*arguments):
    time.sleep(600)


def test_solve_says_unknown_however_it_is_stopped(openlm, signal_inside, monkeypatch):
    Path("unsat.cnf").write_text(UNSATISFIABLE)
    signal_inside(searches, "run", signal.SIGTERM)
    result = openlm("solve", "unsat.cnf", "--time-limit=600")
    assert (result.code, result.out) == (143, "s UNKNOWN\n")
    monkeypatch.setattr(Satisfiability, "parse", for_ever)
    assert openlm("solve", "unsat.cnf", "--time-limit=0.1").ok().out == "s UNKNOWN\n"
    signal_inside(Satisfiability, "parse", signal.SIGINT)
    result = openlm("solve", "unsat.cnf")
    assert (result.code, result.out) == (130, "s UNKNOWN\n")


@pytest.mark.parametrize("first", [signal.SIGTERM, signal.SIGUSR2])
def test_a_preempted_job_saves_and_requeues_in_either_order(openlm, monkeypatch, first):
    saved = []

    def requeue(signum, frame):
        saved.append(ckpt.read(Path("run/checkpoints/last.ckpt"))["global_step"])
        raise SystemExit(-1)

    before, second = signal.signal(signal.SIGUSR2, requeue), signal.SIGTERM + signal.SIGUSR2 - first
    signal_at(monkeypatch, 7, first)
    if first == signal.SIGTERM:  # the warning comes only once the job has saved
        monkeypatch.setattr(
            "openlm.learn.saving.SaveAndStop._say_stopped",
            lambda *_: threading.Timer(0.3, os.kill, (os.getpid(), second)).start(),
        )
    else:
        signal_at(monkeypatch, 7, second)
    try:
        assert openlm("train", *QUICK, "hydra.run.dir=run").code != 0
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert saved == [7]


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        ("train", ""),
        ("train data.test_path=in.jsonl data.test_size=5", "data.test_size"),
        ("train data.train_path=in.jsonl data.train_size=5", "data.train_size"),
        ("train objective=reinforce task.teacher=backtracking", "task.teacher"),
        ("train compile=false task.teacher=backtracking", ""),
        ("evaluate task=sat solver=probsat decoding=greedy task.stay=true", "decoding task.stay"),
        ("evaluate solver=beam ckpt_path=bundled optimizer.lr=1", "ckpt_path optimizer.lr"),
        (
            "evaluate task=sat solver=paws task.formulas=coloring task.clause_size=4",
            "task.clause_size",
        ),
        (
            "evaluate task=shortest_path solver=dijkstra task.graphs=grid data.test_density=3",
            "data.test_density",
        ),
        ("evaluate task=coloring solver=dsatur task.tries=2", "task.tries"),
        ("evaluate task=maxcut solver=annealing task.train_flips=9", "task.train_flips"),
    ],
)
def test_a_typed_setting_that_nothing_reads_is_named(openlm, arguments, keys):
    write_lines("in.jsonl", FIGURE_1)
    command, *typed = arguments.split()
    small = ["trainer.max_steps=1", "data.curve_lengths=[]"] if command == "train" else []
    if "test_path" not in arguments:
        small += ["data.test_length=12", "data.test_size=2"]
    result = openlm(command, *typed, *small, "logger=csv").ok()
    assert re.findall(r"(\S+) changes nothing here", result.err) == keys.split()
    assert ("set data.val_path" in result.err) == ("train_path" in arguments)


def test_a_count_past_any_integer_is_refused_by_name(openlm):
    openlm("generate", "--count", 10**20).refused("--count")
    openlm("evaluate", "solver=exact", f"data.test_size={10**20}").refused("data.test_size")


def test_latest_resumes_the_newest_run(openlm):
    openlm("train", *QUICK).ok()
    assert "step 20" in openlm("train", *QUICK, "trainer.max_steps=22", "ckpt_path=latest").ok().err


def test_a_strategy_that_would_pickle_the_run_is_refused_by_name(openlm):
    two = "trainer.devices=2", "trainer.accelerator=cpu"
    openlm("train", *QUICK, "trainer.strategy=ddp_spawn", *two).refused("ddp_spawn", "trainer=ddp")
    result = openlm("train", "-m", "seed=0,1", *QUICK, "trainer.strategy=ddp_spawn")
    assert (result.code, "ddp_spawn is not supported" in result.out) == (1, True)


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])

    def double(x):
        return 2 * x

    assert compiling.Kernel(double)(4) == 8


@pytest.mark.parametrize("method", ["save", "load"])
def test_a_kernel_runs_on_a_full_disk(monkeypatch, method):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def triple(x):
        return 3 * x

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.load", lambda *_: None)
    monkeypatch.setattr(f"numba.core.caching.IndexDataCacheFile.{method}", fail)
    assert compiling.Kernel(triple)(4) == 12


def test_a_kernel_never_runs_a_stale_constant_of_another_folder(tmp_path):
    package = tmp_path / "openlm"
    shutil.copytree(ROOT / "openlm", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "search/probe.py").write_text(
        "from openlm.core.compiling import Kernel\n"
        "from openlm.kernels.nogoods.layout import LONG\n"
        "def long():\n    return LONG\n"
        "kernel = Kernel(long)\n"
        "print(kernel(), len(kernel._compiled.stats.cache_hits))\n"
    )
    (tmp_path / "probing.py").write_text("import openlm.search.probe")

    def probe():
        return python(tmp_path, "probing.py", env={"PYTHONPATH": str(tmp_path)}).ok().out.split()

    assert probe() == ["4", "0"]
    with (package / "report/page.py").open("a") as unrelated:
        unrelated.write("# a change\n")
    assert probe() == ["4", "1"]  # it is not compiled again
    layout = package / "kernels/nogoods/layout.py"
    layout.write_text(layout.read_text().replace("LONG = 4 ", "LONG = 77 "))
    assert probe() == ["77", "0"]


def test_many_tries_wait_their_turn_for_memory(monkeypatch):
    sizes, begin = [], searches.begin
    monkeypatch.setattr(
        searches,
        "begin",
        lambda plan, rows: sizes.append(len(rows["problem"])) or begin(plan, rows),
    )
    monkeypatch.setattr(engine, "_CPU_WAVE", 10**6)
    api.evaluate(SAT(max_flips=10), length=2000, density=4.2, count=1)
    assert (sum(sizes), max(sizes)) == (25, 2)


def test_a_batch_that_does_not_fit_is_split_and_else_a_setting_that_helps_is_named(
    openlm, monkeypatch
):
    generate, most = OpenXOR.generate, [3]

    def scarce(task, noise, *size):
        if len(noise.keys) > most[0]:
            raise MemoryError
        return generate(task, noise, *size)

    monkeypatch.setattr(OpenXOR, "generate", scarce)
    openlm("evaluate", *SMALL_TEST, "solver=exact", "logger=csv", "hydra.run.dir=e").ok()
    assert read_json("e/metrics.json")["test/instances"] == 16
    most[0] = 0
    openlm("evaluate", "solver=exact", "logger=csv").refused(
        "out of memory: lower data.test_length"
    )


def test_wandbs_variables_are_used_and_a_resumed_offline_run_is_marked(openlm, monkeypatch):
    for name, value in (("TAGS", "a,b"), ("NAME", "mine"), ("RUN_ID", "abc123")):
        monkeypatch.setenv(f"WANDB_{name}", value)
    openlm("train", *SMALL, "hydra.run.dir=run").ok()
    run = offline_run("run")[1]["run"]
    assert (run["tags"], run["display_name"], run["run_id"]) == (["a", "b"], "mine", "abc123")
    Path("run/wandb").rename("earlier")
    longer = "trainer.max_steps=21", "ckpt_path=auto", "logger.name=typed"
    openlm("train", *SMALL, *longer, "hydra.run.dir=run").ok()
    again = offline_run("run")[1]["run"]
    assert (again["run_id"], again["display_name"]) == ("abc123", "typed")
    assert again.get("resume")
    assert not run.get("resume")


def test_no_shared_code_names_a_task():
    """One table does, and the migrations, and what was released for OpenXOR alone."""
    allowed = (
        "tasks/",
        "problems/sat/",
        "problems/mixed/",
        "problems/programs/",
        "problems/built_in",
        "bundled/choosing",  # the recipe of one task, like a file of conf/
        "runs/migrations",
        "api/openxor",
        *(f"commands/{x}" for x in ("certify", "generate", "verify")),
    )
    tasks = TASKS.built_in_names()
    assert {"sat", "puzzle", "maxsat", "binary_program"} < set(tasks)
    named = rf"openlm\.tasks(\.[a-z]| import)|[\"']({'|'.join(tasks)})[\"']"
    package, checked = ROOT / "openlm", set()
    for path in package.glob("*/**/*.py"):
        module = path.relative_to(package).with_suffix("").as_posix()
        if not module.startswith(allowed):
            assert not re.search(named, path.read_text().replace('"openlm.tasks"', "")), path
            assert path.stem not in tasks, path
            checked.add(module.partition("/")[0])
    assert checked >= {"api", "commands", "configuration", "experiment", "kernels", "search"}
