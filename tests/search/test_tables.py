"""Named features, and the tables that networks fill over them."""

import copy
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import networkx
import numpy as np
import pytest
import torch
from gated import Gated
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import openlm as api
from openlm.core.batch import Context
from openlm.core.network import build_network
from openlm.cuda import paths
from openlm.cuda.launch import compile_for
from openlm.kernels import driver
from openlm.kernels.named_features import COUNTERS, FEATURES, FeatureSet
from openlm.kernels.nogoods import indexed, indexing
from openlm.networks.terms import Terms
from openlm.rollout import PolicySolver, explore
from openlm.runs import ckpt, finding
from openlm.search import Nogoods, expressions, feature, gpu, policy_table
from openlm.search.nogood_wave import SOURCE, Wave
from tests.helpers import assert_same_loss_and_gradient
from tests.search.helpers import Cooling, batch_of, odd_problems, random_problem
from tests.search.test_engine import LONG_SEARCHES

USUAL = ("breaks", "makes", "weighted_breaks", "weighted_makes", "age")
SHORT = {"task.tries": 1, "task.max_flips": 200, "task.train_flips": 30, "data.val_size": 1}
SHORT |= {"data.test_size": 1, "data.test_length": 10}


@feature(levels=11)
def every_operation(move):
    """Of signed numbers, where Python and C++ disagree unless care is taken."""
    loss = move.breaks - move.makes
    total = loss // 2 + 7 // loss + loss % 3 + abs(loss) + (-loss).bit_length()
    total += (loss < 0) + (loss <= 1) * 2 + (loss > 1) + ((loss >= 0) ^ (loss == 2)) + (loss != 1)
    return (total + (move.degree & 5 | 2) + (move.hint * 2**33).bit_length() + 5 % loss) % 11


@feature(levels=13)
def other_counters(move):
    total = move.old_value + 2 * move.new_value + 3 * move.best_value + move.hint
    return (
        total + move.age + 2 * move.time_away + move.progress + move.nogood_size * move.values
    ) % 13


@feature(levels=2)
def overflows(move):
    large = move.hint * 2654435761 + 1
    return large * large


@dataclass(frozen=True)
class Hinted(Cooling):
    name = "hinted"

    def encode(self, instance):
        hints = np.arange(instance[0] * instance[1]).reshape(instance[:2]) % 7 - 3
        return replace(super().encode(instance), hints=hints)


TASKS = {
    "usual": Cooling(features=USUAL, stay=False),
    "others": Hinted(
        features=("every_operation", "other_counters", "overflows", "time_away"), picks=2
    ),
}


def gated(task):
    network = build_network(Gated, task.network_shape, {})
    with torch.no_grad():
        for weight in network.parameters():
            weight *= 2
    return network


def answers_of(task, instances, flips, rollout="auto", mode="off", device="cpu"):
    task = replace(task, max_flips=flips)
    context = Context(task, gated(task).to(device), True, rollout)
    with paths.using(mode) as used:
        answers = PolicySolver().solve(context, batch_of(task, instances, torch.device(device)))
    assert ("kernel" in used.ran) == (mode != "off")
    return vars(answers)


@given(st.lists(st.integers(-40, 40), min_size=len(COUNTERS), max_size=len(COUNTERS)))
def test_a_traced_feature_gives_what_its_function_gives_on_plain_numbers(numbers):
    move = type("Move", (), dict(zip(COUNTERS, numbers, strict=True)))
    move.breaks += move.breaks == move.makes  # Python would refuse to divide by zero
    values = {name: torch.tensor(getattr(move, name)) for name in COUNTERS}
    for function in (every_operation, other_counters):
        traced = FEATURES[function.__name__].expression
        assert expressions.evaluate(traced, values, torch.tensor(0)) == function(move)


@pytest.mark.parametrize("name", TASKS)
@settings(max_examples=15)
@given(st.lists(odd_problems(), min_size=1, max_size=4))
def test_all_three_make_the_same_moves_on_odd_problems(name, drawn):
    expected = answers_of(TASKS[name], drawn, 12, "step")
    for mode in ("off", "emulate"):
        found = answers_of(TASKS[name], drawn, 12, mode=mode)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", TASKS)
def test_all_three_make_the_same_moves_on_long_searches(name, monkeypatch):
    expected = answers_of(TASKS[name], LONG_SEARCHES, 160, "step")
    assert (expected["steps"] > 100).sum() >= 3
    monkeypatch.setattr(driver, "_SECONDS", 1e-9)
    monkeypatch.setattr(indexed, "_FIRST_STEPS", 200)
    for mode, lanes in (("off", ""), ("emulate", ""), ("emulate", "reversed")):
        monkeypatch.setenv("OPENLM_LANES", lanes)
        found = answers_of(TASKS[name], LONG_SEARCHES, 160, mode=mode)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_move_from_the_gpu_to_the_cpu_changes_nothing(monkeypatch):
    instances = [random_problem(seed, 20, 2, 10 * seed + 2, 3) for seed in range(10)]
    expected = answers_of(TASKS["others"], instances, 3000)
    monkeypatch.setattr(indexed, "_FIRST_STEPS", 300)
    monkeypatch.setattr(gpu, "fewest_searches", lambda: 10)
    moved, original = [], Wave._finish_on_cpu
    monkeypatch.setattr(Wave, "_finish_on_cpu", lambda *x: moved.append(original(*x)))
    found = answers_of(TASKS["others"], instances, 3000, mode="emulate")
    assert moved
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.cuda
def test_the_table_kernel_runs_on_cuda(monkeypatch):
    monkeypatch.setattr("openlm.search.gpu.SEARCHES_PER_THREAD", 0)
    instances = LONG_SEARCHES[:3] * 10
    ours = answers_of(TASKS["others"], instances, 160, mode="auto", device="cuda")
    theirs = answers_of(TASKS["others"], instances, 160)
    # The two devices may round the network, and so the table, differently.
    assert (ours["assignment"] == theirs["assignment"]).all(1).float().mean() > 0.9


@pytest.mark.parametrize("mode", ["off", "emulate"])
@pytest.mark.parametrize("name", TASKS)
def test_a_kernel_records_what_the_reference_sees(name, mode):
    task = replace(TASKS[name], train_flips=70)
    network, batch = gated(task), batch_of(task, LONG_SEARCHES[:3])
    plain = explore(Context(task, network, True, "step"), batch)
    with paths.using(mode) as used:
        fast = explore(Context(task, network, True), batch)
    assert ("kernel" in used.ran) == (mode == "emulate")
    assert torch.equal(fast.scores, plain.scores)
    advantages = torch.linspace(-1, 1, 21).view(3, 7) / 30
    losses = (one.credit(advantages).loss(network) for one in (fast, plain))
    assert_same_loss_and_gradient(network, *losses)


class Comparing(Gated):
    name = "comparing"

    def forward(self, features):
        return super().forward(features - features.mean(-2, keepdim=True))


class Dropping(Gated):
    name = "dropping"

    def forward(self, features):
        return super().forward(nn.functional.dropout(features))


class Ranking(Gated):
    name = "ranking"

    def forward(self, features):
        return super().forward(features - features.topk(2, -2).values[..., 1:, :])


class Normalising(Gated):
    name = "normalising"

    def __init__(self, features, outputs):
        super().__init__(features, outputs)
        self.norm = nn.BatchNorm1d(features)

    def forward(self, features):
        return super().forward(self.norm(features.flatten(0, -2)).view_as(features))


@pytest.mark.parametrize("kind", [Gated, Terms, Comparing, Dropping, Ranking, Normalising])
def test_a_network_that_no_table_can_hold_takes_the_step_loop(kind):
    task = TASKS["usual"]
    network = build_network(kind, task.network_shape, {})
    before = copy.deepcopy(network.state_dict())
    assert task.bypasses_forward(network) == (kind not in (Gated, Terms))
    torch.testing.assert_close(network.state_dict(), before)


@pytest.mark.parametrize("objective", ["reinforce", "ppo", "es", "cmaes"])
def test_a_users_network_trains_and_its_ckpt_names_its_features(objective, openlm):
    names = ["breaks", "makes", "age", "back_to_best"]
    options = {"length": 20, "batch_size": 2, "settings": SHORT | {"task.features": names}}
    before, after = (
        api.train("sat", network=Gated, objective=objective, steps=steps, **options)
        for steps in (0, 2)
    )
    assert not torch.equal(before.network.gate.weight, after.network.gate.weight)
    ckpt.save(Path("mine.ckpt"), after)
    assert api.load_policy("mine.ckpt").task.features == tuple(names)
    Path("f.cnf").write_text("p cnf 2 2\n1 2 0\n-1 2 0\n")
    assert openlm("solve", "f.cnf", "--ckpt=mine.ckpt", "--import=gated").code == 10


def branches(move):
    return 1 if move.breaks else 0


def divides(move):
    return move.breaks / 2


def scales(move):
    return move.breaks * 0.5


def misspells(move):
    return move.brakes


def goes_on(move):
    return sum(move.hint == number for number in range(300))


def breaks(move):
    return move.breaks


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branches, "feature branches cannot be compiled: it branches"),
        (divides, "feature divides cannot be compiled.*whole numbers"),
        (scales, "feature scales cannot be compiled: it uses 0.5"),
        (misspells, "feature misspells cannot be compiled.*brakes.*has breaks, makes"),
        (goes_on, "feature goes_on cannot be compiled.*150 operations deep"),
        (breaks, "breaks is a built-in feature"),
    ],
)
def test_a_feature_that_cannot_be_compiled_is_refused_by_name(function, message):
    with pytest.raises(api.InputError, match=message):
        feature(levels=2)(function)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["breaks", "nothing"], "no feature nothing.*--import"),
        ([*USUAL, "time_away", "progress"], r"progress \(16\).*8,388,608 entries.*1,048,576"),
        (["age", "age"], "a list of different names"),
        ([], "a list of different names"),
        ("age", "a list of different names"),
    ],
)
def test_a_set_of_features_that_cannot_work_is_refused(names, message):
    with pytest.raises(api.InputError, match=message):
        api.train("sat", steps=1, length=10, settings=SHORT | {"task.features": names})


@pytest.mark.parametrize("hints", [[0.5, 1], [1, 2, 3], [2**40, 0]])
def test_hints_that_do_not_fit_are_refused(hints):
    with pytest.raises(api.InputError, match="hints must"):
        indexing.index(Nogoods(2, 2, [[0, 1]], [[0, 0]], hints=hints))


def test_a_hint_stays_with_its_variable_when_others_are_fixed_or_unused():
    hints = np.arange(12).reshape(4, 3)
    one = indexing.index(Nogoods(4, 3, [[0, 1, 3]], 0, fixed=[0, -1, -1, -1], hints=hints))
    assert one.hints.tolist() == [3, 4, 5, 0, 9, 10, 11, 0]


def test_the_built_in_features_have_the_documented_levels():
    def level(name, **counters):
        values = {key: torch.tensor(value) for key, value in counters.items()}
        return expressions.evaluate(FEATURES[name].expression, values, torch.tensor(0)).item()

    repairs = [level("weighted_breaks", broken_repairs=x) for x in (0, 1, 2, 3, 7, 10**6)]
    assert repairs == [0, 2, 3, 4, 6, 15]
    assert [level("age", age=x) for x in (0, 7, 8, 16, 10**9)] == [0, 0, 1, 2, 7]
    assert [level("nogood_size", nogood_size=x) for x in (1, 3, 4, 5, 99)] == [0, 0, 1, 2, 2]
    assert [level("log_values", values=x) for x in (2, 3, 4, 5, 6, 9, 10)] == [0, 0, 1, 1, 2, 2, 3]
    assert FeatureSet.named(USUAL).combinations == 65_536


@pytest.mark.parametrize("name", ["sat", "sat_structured", "maxcut"])
def test_a_bundled_table_runs_on_another_task(name):
    policy = api.load_policy(finding.BUNDLED / f"{name}.ckpt")
    (line,) = api.predict(policy, networkx.petersen_graph(), task="coloring")
    assert line["status"] == "solved"


def test_searches_that_have_begun_go_on_in_slices_from_where_they_are():
    ends = []

    def advance(rows, until):
        ends.append(until)
        return rows[:0], False

    for made in (0, 10**9):
        driver.drive(advance, np.arange(2), 100, None, made)
    assert ends[1] == ends[0] + 10**9


def test_the_linear_model_refuses_real_features(openlm):
    result = openlm("train", "experiment=sat_mlp", "model=terms", "data.length=10", "logger=csv")
    assert (result.code, "with named features" in result.err) == (2, True)


def test_a_task_with_named_features_passes_its_check():
    api.check_task(TASKS["others"], 8, 3.0)


@pytest.mark.skipif(sys.platform != "linux", reason="the dev extra has NVRTC on Linux")
def test_the_table_kernel_compiles_for_a_gpu():
    kernel = gpu.kernel_for(SOURCE, FeatureSet.named(TASKS["others"].features))
    assert compile_for(kernel.source, kernel.name, "sm_90").startswith(b"\x7fELF")


def test_logits_too_far_apart_for_a_table_get_a_warning(caplog):
    policy_table._warn_of_wide_logits.cache_clear()
    for scale, warns in ((20, False), (22, True)):
        network = [lambda levels, scale=scale: scale * levels[..., :1]]
        policy_table.fill(FeatureSet.named(("breaks",)), network, torch.device("cpu"))
        assert ("span more than 147" in caplog.text) == warns


def test_two_modules_cannot_give_one_name_two_meanings():
    def back_to_best(move):
        return move.old_value == move.best_value

    with pytest.raises(api.InputError, match=r"gated and tests.*different features"):
        feature(levels=2)(back_to_best)


def test_a_hand_made_rule_needs_none_of_the_named_features():
    unknown = {"task.features": ["not_imported"]}
    figures = api.evaluate("sat", solver="probsat", length=10, count=1, settings=unknown)
    assert figures["test/solved_rate"] == 1


def test_an_evaluation_of_a_table_may_be_repeated_in_its_folder(openlm):
    given = "evaluate", "task=sat", "ckpt_path=bundled", "data.test_size=1"
    for _ in range(2):
        openlm(*given, "data.test_length=10", "logger=csv", "hydra.run.dir=run").ok()


def test_a_recipe_takes_another_network():
    options = {"length": 10, "steps": 1, "settings": SHORT | {"experiment": "coloring_table"}}
    assert api.train("coloring", network="mlp_8", **options).network.name == "mlp"


def test_a_ckpt_is_refused_once_a_feature_that_it_learned_has_changed(openlm):
    def define(factor):
        @feature(levels=4)
        def scaled_breaks(move):
            return factor * move.breaks

    define(1)
    keys = "task=sat", "task.features=[scaled_breaks]", "data.length=8", "data.test_length=8"
    keys += "data.test_size=1", "data.val_size=1", "logger=csv", "hydra.run.dir=run"
    openlm("train", *keys, "trainer.max_steps=1").ok()
    assert api.load_policy("run/checkpoints/last.ckpt").task.features == ("scaled_breaks",)
    define(2)
    with pytest.raises(api.InputError, match="scaled_breaks has changed"):
        api.load_policy("run/checkpoints/last.ckpt")
    openlm("train", *keys, "trainer.max_steps=2", "ckpt_path=auto").refused("has changed")
