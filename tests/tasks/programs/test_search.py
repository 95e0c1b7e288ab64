"""The search on binary programs: its encoding, its plain twin and its kernel."""

import itertools
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pytest
import torch

import openlm as api
from openlm.core.batch import Context
from openlm.core.compiling import Kernel
from openlm.core.noise import Noise
from openlm.cuda import paths
from openlm.cuda.launch import compile_for
from openlm.kernels.named_features import FEATURES
from openlm.kernels.programs import controls, state
from openlm.kernels.programs.rows import ON_DEMAND
from openlm.problems.programs.covering import is_covering
from openlm.problems.programs.encoding import encode
from openlm.problems.programs.families import FAMILIES, GROUPS
from openlm.problems.programs.settings import USUAL_FEATURES, features_of
from openlm.rollout import rollout
from openlm.rollout.loop import step_loop
from openlm.search import BinaryProgram, expressions, feature, gpu
from openlm.search.programs import engine
from openlm.search.programs.plain import PlainSearch
from openlm.search.programs.wave import SOURCE
from openlm.tasks.binary_program.solvers import hand_made_rule
from openlm.tasks.binary_program.task import BinaryPrograms, search_in_kernel
from tests.tasks.programs.helpers import batch_of, odd_program, optimum, plain_cost, soft_network

# Few moves on offer, and weights that grow so fast that they must be scaled down.
HASTY = [0, -1, -4, -4, 0, 0, -4, 2, -1, 8, 8, 1, 1, -1]


@feature(levels=3)
def every_other_counter(move):
    return (
        move.old_value
        + 2 * move.new_value
        + 4 * move.best_value
        + move.degree
        + move.beats_best
        + move.phase
    ) % 3


@pytest.mark.parametrize("decimals", [False, True])
def test_the_verifier_and_the_encoding_agree_with_the_definition(decimals):
    for seed in range(40):
        program = odd_program(seed, 5, 5, decimals)
        encoding = encode(program)
        search = PlainSearch(encoding, Noise(torch.tensor([0])))
        for values in itertools.product((0, 1), repeat=5):
            for variable in np.flatnonzero(search.values != values):
                search.flip(variable)
            expected = plain_cost(program, values)
            is_feasible = not (search.violated_hard or encoding.is_refuted)
            assert program.cost(values) == expected
            assert (encoding.cost_at(search.penalty) if is_feasible else None) == expected


@pytest.mark.parametrize(
    ("settings", "features"),
    [(0.0, USUAL_FEATURES), (HASTY, (*USUAL_FEATURES[:3], "every_other_counter", "lowers_cost"))],
)
def test_the_kernel_makes_the_moves_of_the_plain_twin(settings, features, monkeypatch):
    monkeypatch.setattr("openlm.kernels.programs.search._FIRST_SLICE", 3000)
    task = BinaryPrograms(max_flips=130, features=features)
    programs = [odd_program(seed, 30, 25, seed % 2) for seed in range(6)]
    programs += [odd_program(seed, 4, 3) for seed in range(3)]  # these get as far as a kick
    programs += [FAMILIES[name](np.random.default_rng(0), 40) for name in ("facility", "cover")]
    batch, network = batch_of(programs), soft_network(settings)
    in_kernel = search_in_kernel(task, [network], batch.instances, batch.noise)
    twins = step_loop(task, network, batch, sample=True)
    assert sum(twin.steps == 130 and twin.best_values is not None for twin in twins) >= 3
    assert any(twin.growth_so_far < 1 for twin in twins) == (settings == HASTY)
    for fast, twin in zip(in_kernel, twins, strict=True):
        assert fast.steps == twin.steps
        assert fast.state.values.tolist() == twin.values.tolist()
        assert np.array_equal(fast.best_values(), twin.best_values)
        weights = fast.state.by_row[list(twin.weights), state.WEIGHT]
        assert weights.tolist() == list(twin.weights.values())


def test_a_long_clause_offers_mostly_its_cheapest_flips_and_can_offer_any():
    costs = np.random.default_rng(0).permutation(80) + 1
    encoding = encode(BinaryProgram(costs, np.ones((1, 80)), lower=1))
    search = PlainSearch(encoding, Noise(torch.tensor([0])))
    offers = []
    for search.steps in range(300):
        offers.append(costs[search._repairing_flips(search.violated_hard, 8)])
    assert all(len(set(offer)) == 8 and (offer <= 80 / 8 + 3).sum() >= 4 for offer in offers)
    assert set(np.ravel(offers)) == set(costs)


def test_more_rows_offer_repairs_the_more_are_violated():
    encoding = encode(BinaryProgram(np.ones(200), np.eye(200), lower=1))
    search = PlainSearch(encoding, Noise(torch.tensor([0])))
    usual = controls.controls_from([0] * controls.NUM_CONTROLS)
    for violated, picks in [(200, 16), (8, 3), (3, 1)]:
        del search.violated_hard[violated:]
        assert len(search._pick_rows(controls.REPAIR, usual)) == picks


def assert_same_searches(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        for name in ("counters", "values", "history", "gains", "by_row", "violated"):
            assert np.array_equal(getattr(ours.state, name), getattr(theirs.state, name)), name
        assert ours.score() == pytest.approx(theirs.score())
        assert [x[1] for x in ours.improvements[-1:]] == [x[1] for x in theirs.improvements[-1:]]


def many_searches(network, mode, device="cpu", features=USUAL_FEATURES):
    """With rows, and variables' lists of rows, both shorter and longer than a warp."""
    programs = [odd_program(seed, 30, 25, seed % 2) for seed in range(5)]
    programs += [odd_program(seed, 4, 3) for seed in range(3)]  # these get as far as a kick
    programs += [FAMILIES[name](np.random.default_rng(0), 200) for name in FAMILIES]
    batch = batch_of(programs)
    rows = torch.arange(len(programs)).repeat(2)
    instances = replace(batch.instances, problem=rows.to(device))
    task = BinaryPrograms(max_flips=150, features=features)
    with paths.using(mode) as used:
        found = search_in_kernel(
            task, [network, hand_made_rule], instances, batch.noise.select(rows)
        )
    assert used.ran == (set() if mode == "off" else {"kernel"})
    return found


@pytest.mark.parametrize(
    ("settings", "lanes", "features"),
    [
        (0.0, "", USUAL_FEATURES),
        (HASTY, "reversed", (*USUAL_FEATURES[:3], "every_other_counter", "lowers_cost")),
    ],
)
def test_the_cuda_kernel_makes_the_moves_of_the_cpus(settings, lanes, features, monkeypatch):
    expected = many_searches(soft_network(settings), "off", features=features)
    monkeypatch.setenv("OPENLM_LANES", lanes)
    monkeypatch.setattr("openlm.kernels.programs.search._FIRST_SLICE", 30_000)
    assert_same_searches(
        many_searches(soft_network(settings), "emulate", features=features), expected
    )


def test_a_move_from_the_gpu_to_the_cpu_changes_nothing(monkeypatch):
    expected = many_searches(hand_made_rule, "off")
    monkeypatch.setattr("openlm.kernels.programs.search._FIRST_SLICE", 30_000)
    monkeypatch.setattr(gpu, "fewest_searches", lambda: len(expected))
    sizes, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *x, **y: sizes.append(len(x[0])) or run(*x, **y))
    assert_same_searches(many_searches(hand_made_rule, "emulate"), expected)
    assert sizes[0] > sizes[1] > 0


@pytest.mark.cuda
def test_the_kernel_runs_on_cuda(monkeypatch):
    monkeypatch.setattr("openlm.search.gpu.SEARCHES_PER_THREAD", 0)
    expected = many_searches(hand_made_rule, "off")
    assert_same_searches(many_searches(hand_made_rule, "auto", "cuda"), expected)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_kernel_compiles_with_the_usual_features(architecture):
    kernel = gpu.kernel_for(SOURCE, features_of(BinaryPrograms()))
    assert compile_for(kernel.source, kernel.name, architecture).startswith(b"\x7fELF")


@Kernel
def predicted(rows, own, variable):
    return state.gains_of(rows, own, variable, 0)[state.SOFT]


def test_every_move_changes_the_cost_by_what_the_kernel_predicted():
    moves = 0
    for seed in range(12):
        given = odd_program(seed, 12, 14)
        # With every row soft, each assignment has a cost that the verifier can give.
        program = BinaryProgram(
            given.costs, given.matrix, given.lower, given.upper, 1 + np.arange(given.rows)
        )
        batch = batch_of([program])
        (search,) = search_in_kernel(
            BinaryPrograms(max_flips=0), [soft_network()], batch.instances, batch.noise
        )
        assert (search.encoding.rows.kinds == ON_DEMAND).any()
        while search.steps < 40 and not search.is_done:
            before = search.state.values.copy()
            savings = [predicted(search.encoding.rows, search.state, v) for v in range(12)]
            search.most_steps += 1
            search.advance(2**50)
            (flipped,) = np.flatnonzero(before != search.state.values)
            assert program.cost(before) - program.cost(search.state.values) == savings[flipped]
            moves += 1
    assert moves > 300


@pytest.mark.parametrize("solver", ["policy", "weighting", "highs", "cpsat"])
def test_small_programs_agree_with_brute_force(solver):
    programs = [odd_program(seed, decimals=seed % 2) for seed in range(60)]
    lines = api.predict("binary_program", programs, solver=solver, max_flips=3000)
    optima = list(map(optimum, programs))
    assert 0 < optima.count(None) < 30
    for program, line, best in zip(programs, lines, optima, strict=True):
        if best is None:
            assert (line["values"], line["cost"]) == (None, None)
        else:
            assert Fraction(str(line["cost"])) == plain_cost(program, line["values"]) == best
        proved = "unsatisfiable" if best is None else "optimal"
        unproved = (
            () if solver in ("highs", "cpsat") else ("gave_up" if best is None else "feasible",)
        )
        assert line["status"] in (proved, *unproved)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_bundled_policy_finds_a_solution_in_each_family(family):
    settings = {"task.family": family, "task.max_work": 60}
    figures = api.evaluate("binary_program", length=300, count=3, settings=settings)
    assert figures["test/solved_rate"] == 1
    assert figures["test/cost_after_10000ms"] == figures["test/cost"]


@pytest.mark.parametrize("name", ["binary_program", "maxsat"])
def test_the_tasks_pass_their_check(name):
    api.check_task(api.core.task.TASKS.find(name)(max_flips=6), 12)


def test_the_built_in_features_have_the_documented_levels():
    def levels(name, key, numbers, **others):
        values = {k: torch.tensor(x) for k, x in (others | {key: numbers}).items()}
        return expressions.evaluate(FEATURES[name].expression, values, values[key]).tolist()

    gains = [-512, -1, 0, 1, 256, 512, 2**50]
    assert levels("gain_per_cost", "gain", gains, cost_change=243) == [39, 63, 64, 65, 85, 89, 127]
    nets = [-(2**40), -64, -1, 0, 1, 64, 192]
    assert levels("net_gain", "net_gain", nets) == [0, 27, 31, 32, 33, 37, 41]
    changes = [-(2**40), -64, -1, 0, 1, 64, 192]
    assert levels("cost_change", "cost_change", changes) == [0, 9, 11, 12, 13, 15, 17]
    assert levels("idleness", "idle_steps", [0, 1, 2, 3, 14, 15, 2**20]) == [0, 1, 1, 2, 2, 3, 7]


def test_a_feature_of_the_other_search_is_refused():
    for task, name in (("binary_program", "breaks"), ("sat", "beats_best")):
        settings = {"task.features": [name]}
        with pytest.raises(api.InputError, match=f"feature {name} reads move.{name}, but"):
            api.train(task, network="mlp_8", objective="es", steps=1, length=9, settings=settings)


def test_any_network_learns_the_controls_with_its_logits():
    options = {"network": "mlp_8", "objective": "es", "length": 40, "batch_size": 1}
    settings = {"task.train_work": 0.2}
    before, after = (api.train("maxsat", steps=n, settings=settings, **options) for n in (0, 2))
    outputs = [one.network(torch.eye(5)[-1:]) for one in (before, after)]
    assert outputs[0].shape == (1, 1 + controls.NUM_CONTROLS)
    assert (outputs[0] != outputs[1]).all()


def test_a_step_that_a_user_overrides_is_not_skipped():
    flipped = []

    @dataclass(frozen=True)
    class Watched(BinaryPrograms):
        def apply(self, instances, state, operator):
            flipped.append(operator)
            return super().apply(instances, state, operator)

    batch = batch_of([odd_program(1, 30, 25)])
    rollout(Context(Watched(max_flips=5), soft_network(), True), batch)
    assert len(flipped) == 5


@pytest.mark.parametrize("solver", ["policy", "highs", "cpsat"])
@pytest.mark.parametrize(
    ("row", "lower", "upper", "cost"),
    [
        ([1 / 3] * 3, 1, 1, 7),
        ([0.333333333333] * 3, 1, 1, 7),
        ([0.33333] * 3, 1, 1, None),
        ([1 / 3, 1 / 7, 10 / 21], 10 / 21, 10 / 21, 3),
        ([0.8, 0.30000000000000004, 0.5], 1.1, 1.1, 3),
        ([1, 1, 1], 2.0000000001, 9, 3),
        ([3_000_000.5, 2_000_004, 0], 5_000_005, 10**7, None),
        ([1e-9, 1e-9, 2e-9], 3e-9, 1, 5),
        ([10**9, 10**9, 1], 2 * 10**9 + 1, 10**10, 7),
    ],
)
def test_fractions_hold_within_the_tolerance_and_whole_numbers_exactly(
    solver, row, lower, upper, cost
):
    program = BinaryProgram([1, 2, 4], [row], lower, upper)
    (line,) = api.predict("binary_program", program, solver=solver, max_flips=999)
    assert line["cost"] == cost


def test_decimals_are_exact_and_large_costs_keep_every_digit():
    tight = BinaryProgram([-1, -1], [[0.1, 0.2]], upper=0.3)
    assert api.predict("binary_program", tight, max_flips=99)[0]["cost"] == -2
    assert BinaryProgram([0, 0], np.float32([[0.1, 0.2]]), 0.3, 0.3).cost([1, 1]) == 0
    large = BinaryProgram([2**61 + 1, 2**61 + 2], [[1, 1]], lower=1)
    assert api.predict("binary_program", large, max_flips=99)[0]["cost"] == 2**61 + 1
    costs = np.random.default_rng(0).random(50)
    (line,) = api.predict("binary_program", BinaryProgram(costs, np.ones(50), 1), max_flips=9999)
    assert line["cost"] == costs.min()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [[1, 2, 3]]), r"matrix is \(1, 3\), but there are 2 costs"),
        (([1, np.nan], [[1, 2]]), "costs must be finite"),
        (([1, 2], [[1, np.inf]]), "matrix must be finite"),
        (([1, 2], [["a", "b"]]), "matrix must be an array of numbers"),
        (([1, 2], [[1, 2]], [0, 0]), "lower must be one number, or one for each of the 1 rows"),
        (([1, 2], [[1, 2]], 0, 1, [-1]), "weights must be 1 numbers of at least 0"),
        (([2**62, 2**62], [[1, 2]]), "add up to 2\\^63 or more"),
        (([2**70, 1], [[1, 2]]), "costs has a number of 2\\^63 or more"),
        (([1, 2], [[1, 1], [2**52, 2**52]]), "row 2 add up to more than 15 digits.*scale"),
    ],
)
def test_a_program_that_cannot_be_held_is_refused(arguments, message):
    with pytest.raises(api.InputError, match=message):
        BinaryProgram(*arguments)


@pytest.mark.parametrize("family", FAMILIES)
def test_covers_and_packings_are_told_from_the_others(family):
    program = FAMILIES[family](np.random.default_rng(0), 200)
    assert is_covering(program) == (family in GROUPS["covering"]) != (family in GROUPS["general"])
