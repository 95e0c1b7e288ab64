"""`openlm tune`, and training from trained weights: neither may quietly make a policy worse."""

from pathlib import Path

import networkx
import numpy as np
import pytest
import torch

import openlm as api
from openlm.core import stop
from openlm.experiment import tune
from openlm.problems.programs.families import FAMILIES
from openlm.runs import ckpt, finding
from tests.helpers import read_json
from tests.tasks.programs.helpers import write_opb


def formula(seed, weight=""):
    rng = np.random.default_rng(seed)
    literals = (rng.permutation(30)[:3] + 1 for _ in range(150 if weight else 110))
    clauses = [" ".join(map(str, one * rng.choice([-1, 1], 3))) for one in literals]
    header = f"p {'w' if weight else ''}cnf 30 {len(clauses)}\n"
    return header + "".join(f"{weight}{clause} 0\n" for clause in clauses)


def edges(seed, pattern):
    graph = networkx.gnm_random_graph(40, 150, seed)
    return "".join(pattern.format(u + 1, v + 1, 1 + u * v % 7) for u, v in graph.edges)


def auction(seed):
    write_opb(FAMILIES["auction"](np.random.default_rng(seed), 200), Path("auction"))
    return Path("auction").read_text()


FILES = {
    "sat": ("sat", ".cnf", formula),
    "coloring": ("coloring", ".col", lambda n: "p edge 40 150\n" + edges(n, "e {} {}\n")),
    "maxcut": ("maxcut", "", lambda n: "40 150\n" + edges(n, "{} {} 1\n")),
    "maxcut_weighted": ("maxcut", "", lambda n: "40 150\n" + edges(n, "{} {} {}\n")),
    "maxsat": ("maxsat", ".wcnf", lambda n: formula(n, "2 ")),
    "binary_program_covering": ("binary_program", ".opb", auction),
}


def fill_folder(kind, count=4):
    _, suffix, text = FILES[kind]
    Path("mine").mkdir()
    for number in range(count):
        Path(f"mine/file{number}{suffix}").write_text(text(number))
    return f"mine/file0{suffix}"


def weights_of(path):
    return torch.nn.utils.parameters_to_vector(ckpt.load(Path(path)).network.parameters())


@pytest.mark.parametrize("kind", FILES)
def test_each_search_task_is_tuned_from_the_policy_that_solve_uses(openlm, kind):
    first = fill_folder(kind)
    result = openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=1.5").ok()
    assert "held-out instances" in result.out
    assert api.load_policy("mine.ckpt").task.name == FILES[kind][0]
    is_unchanged = torch.equal(weights_of("mine.ckpt"), weights_of(finding.locate("bundled", kind)))
    assert is_unchanged == ("holds the starting policy" in result.out)
    assert openlm("solve", first, "--ckpt=mine.ckpt", "--max-flips=500").code in (0, 10, 30)


def test_a_poor_policy_is_improved(openlm, ticking_clock, monkeypatch):
    monkeypatch.setattr(tune, "_effort_that_takes", lambda *_: 0.0005)
    fill_folder("binary_program_covering", 7)
    poor = api.load_policy("bundled", task="binary_program")
    for weights in poor.network.parameters():
        weights.detach().zero_()
    ckpt.save(Path("poor.ckpt"), poor, {})
    flags = "--ckpt=poor.ckpt", "--time-limit=150", "--chooser=none"
    assert "holds the tuned policy" in openlm("tune", "mine", "-o", "mine.ckpt", *flags).ok().out
    assert api.load_policy("mine.ckpt").task.chooser == "network"
    before, after = (
        api.evaluate(api.load_policy(name), "mine", max_flips=1000)["test/cost"]
        for name in ("poor.ckpt", "mine.ckpt")
    )
    assert after < before


@pytest.mark.parametrize(
    ("gains", "is_better"),
    [([1] * 5, True), ([1] * 4, False), ([0] * 30, False), ([1] * 20 + [-50], False)],
)
def test_only_a_clear_gain_counts(gains, is_better):
    assert tune.Comparison(torch.tensor(gains, dtype=torch.float64), 99).is_better == is_better


@pytest.mark.parametrize(("files", "verdict"), [(3, "p = 0.5)"), (7, "p = 0.031)")])
def test_the_evidence_is_over_files_and_not_searches(openlm, monkeypatch, files, verdict):
    def always_better(context, policies, batch):
        return torch.arange(len(policies))[:, None].repeat(1, len(batch.noise.keys))

    monkeypatch.setattr(tune, "score_population", always_better)
    fill_folder("maxcut", files)
    result = openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=2").ok()
    assert verdict in result.out
    assert ("holds the tuned policy" in result.out) == (files == 7)


def test_the_held_out_files_are_not_tuned_on(openlm, monkeypatch):
    used = {True: set(), False: set()}
    batch = tune._Instances.batch

    def watched(self, numbers, first_draw):
        used[first_draw < 0].update(numbers)  # the comparison's draws are the negative ones
        return batch(self, numbers, first_draw)

    monkeypatch.setattr(tune._Instances, "batch", watched)
    fill_folder("maxcut", 8)
    openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=1.5").ok()
    assert used[True]
    assert used[False]
    assert not used[True] & used[False]


def test_a_signal_keeps_the_unchecked_policy_apart(openlm, monkeypatch):
    fill_folder("maxsat")
    monkeypatch.setattr(stop, "requested", lambda: True)
    assert "No comparison" in openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=1").err
    assert [path.name for path in Path().glob("*.ckpt")] == ["mine.unchecked.ckpt"]


def test_what_cannot_be_tuned_is_refused(openlm):
    fill_folder("sat", 2)
    openlm("tune", "mine", "-o", "mine.ckpt").refused("at least 3 instances", "there are 2")
    openlm("tune", "mine", "-o", "mine.ckpt", "--task=openxor").refused("is no search")


def test_training_from_a_good_policy_keeps_it_as_the_best_and_warns(openlm):
    fill_folder("sat")
    data = [f"data.{split}_path=mine" for split in ("train", "val", "test")]
    harmful = ["objective=es", "optimizer.lr=100", "trainer.max_steps=2", "data.batch_size=2"]
    settings = ["task=sat", "init_from=bundled", "task.max_flips=300", "logger=csv"]
    result = openlm("train", *settings, *data, *harmful, "hydra.run.dir=run").ok()
    assert "Step 0: validation" in result.err
    assert "best.ckpt, which holds the better weights" in result.err
    assert read_json("run/metrics.json")["train/steps"] == 2
    start = weights_of(finding.locate("bundled", "sat"))
    assert torch.equal(weights_of("run/checkpoints/best.ckpt"), start)
