"""Mixed-integer programs from Python: their verifier, their forms, and what is proved of them."""

import itertools
import math
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import Bounds, linprog

import openlm as api
from openlm.problems.mixed.changes import Changes
from openlm.problems.mixed.families import FAMILIES
from openlm.problems.mixed.model import Model
from openlm.problems.mixed.neighbourhoods import ROUNDING, Kind, Neighbourhoods
from openlm.problems.mixed.operators import Slice, relax, round_off, to_suit_flows
from openlm.problems.mixed.program import checked_already
from openlm.problems.mixed.zero_one import zero_one
from openlm.problems.programs.highs import Highs
from openlm.search import MixedIntegerProgram

ENOUGH = {"time_limit": 60}  # each of these ends with a proof, long before


def small_program(seed, continuous=2):
    """Three whole variables with a few values each, and up to two continuous ones."""
    rng = np.random.default_rng(seed)
    count, unit = 3 + continuous, rng.choice([1, 1, 10])
    least = rng.integers(-2, 2, count)
    most = least + rng.choice([1, 1, 2, 6], count)
    matrix = rng.integers(-6, 7, (4, count)) * (rng.random((4, count)) < 0.7)
    sums = matrix @ rng.integers(least, most + 1) + rng.choice([0, 0, 0, 5], 4)
    return MixedIntegerProgram(
        rng.integers(-9, 10, count) / unit,
        matrix / unit,
        (sums - rng.choice([0, 2, math.inf], 4)) / unit,
        (sums + rng.choice([0, 3, math.inf], 4)) / unit,
        integrality=np.arange(count) < 3,
        bounds=Bounds(least, most),
        constant=int(rng.integers(5)),
        maximize=bool(rng.integers(2)),
    )


def whole_points(program):
    given = program.linear
    ranges = (range(int(a), int(b) + 1) for a, b in zip(given.least[:3], given.most, strict=False))
    return map(np.array, itertools.product(*ranges))


def optimum(program, is_allowed=lambda point: True):
    """Every choice of the whole variables, with a linear program for any others."""
    given, costs = program.linear, []
    matrix = np.vstack([given.matrix.toarray(), -given.matrix.toarray()])
    sides = np.append(given.upper, -given.lower)
    for point in filter(is_allowed, whole_points(program)):
        room, rest = (sides - matrix[:, :3] @ point).clip(max=1e6), matrix[:, 3:]
        limits = np.column_stack([given.least, given.most])[3:]
        if (np.minimum(rest * limits[:, 0], rest * limits[:, 1]).sum(1) > room + 1e-9).any():
            continue
        others = (
            linprog(program.sign * given.costs[3:], rest, room, bounds=limits).x
            if rest.size
            else []
        )
        costs += [] if others is None else [given.costs @ [*point, *others] + given.constant]
    return (max if given.maximize else min)(costs, default=None)


def test_small_programs_agree_with_brute_force():
    programs = [small_program(seed, seed % 3) for seed in range(24)]
    lines = api.predict("mip", programs, **ENOUGH)
    assert {line["status"] for line in lines} == {"optimal", "unsatisfiable"}
    for program, line in zip(programs, lines, strict=True):
        assert line["cost"] == pytest.approx(optimum(program), abs=1e-5)
        assert line["bound"] == line["cost"]
        if line["cost"] is not None:
            assert [type(x) for x in line["values"][:3]] == [int] * 3


@pytest.mark.parametrize("seed", range(30))
def test_the_bits_and_the_changes_stand_for_every_whole_point(seed):
    program = small_program(seed, 0)
    points = list(whole_points(program))
    start = points[seed % len(points)] + [0.0, 0.0, 9 * (seed % 5 == 0)]
    changes, form = Changes(program.linear, start), zero_one(program.linear, None)
    limited = checked_already(changes.at_most(1))
    for x in points:
        is_valid = program.fault(x) is None
        assert (limited.fault(changes.extended(x * 1.0)) is None) == (
            is_valid and sum(x != start) <= 1
        )
        if is_valid:  # a slack may get a cheaper value
            bits = form.bits_of(x * 1.0)
            assert form.program.cost(bits) is not None
            assert program.sign * (program.cost(form.values_of(bits)) - program.cost(x)) <= 0


def test_a_part_drops_only_what_no_solution_of_it_could_change():
    dropped = 0
    for seed in range(60):
        program, free = small_program(seed, 0), np.arange(3) != seed % 4
        solutions = [x for x in whole_points(program) if program.fault(x) is None]
        for x in solutions:
            movable = Model(program).movable(free, x * 1.0)
            assert not movable[~free].any()
            assert all((y == x)[~movable].all() for y in solutions if (y == x)[~free].all())
            dropped += sum(free & ~movable)
    assert dropped > 20


def test_a_slack_is_a_penalty_on_its_row():
    """Three of four are wanted. One too few costs 100, and one too many 7."""
    arrays = [0, 0, 0, 0, 100, 7], [[1, 1, 1, 1, 1, -1]], 3, 3
    bounds = 0, [1, 1, 1, 1, math.inf, math.inf]
    program = MixedIntegerProgram(*arrays, integrality=[1, 1, 1, 1, 0, 1], bounds=bounds)
    form = zero_one(program.linear, None)
    for chosen, cost in enumerate([300, 200, 100, 0, 7]):
        bits = (np.arange(4) < chosen).astype(np.uint8)
        assert form.program.cost(bits) == program.cost(form.values_of(bits)) == cost


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([1, 5.000001], None),
        ([1 - 1e-7, 5], None),
        ([0.5, 0], "open is 0.5, and must be whole"),
        ([2, 0], "open is 2, and must be at most 1"),
        ([1e-7, 0.1], "link is 0.1, and must be at most 0"),  # 1e7 x 1e-7 would allow it
    ],
)
def test_the_verifier(values, fault):
    named = {"names": ["open", "flow"], "row_names": ["link"], "bounds": (0, [1, 5])}
    program = MixedIntegerProgram([1, -1], [[-1e7, 1]], upper=0, integrality=[1, 0], **named)
    assert program.fault(values) == fault


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"integrality": 2}, "semi-continuous"),
        ({"bounds": [(0, 1), (0, 5)]}, "may be a pair for each variable"),
        ({"bounds": (0, [1, 2, 3])}, "each of the 2 variables"),
        ({"names": ["a", "a"]}, "2 variables called a"),
        ({"costs": [1, math.nan]}, "finite"),
    ],
)
def test_bad_arrays_are_refused(changed, cause):
    with pytest.raises(api.InputError, match=cause):
        MixedIntegerProgram(**{"costs": [1, 1], "matrix": [[1, 1]], **changed})


def test_what_has_no_optimum_is_told_apart():
    free = {"costs": [-1, -1], "integrality": 1}
    programs = [
        MixedIntegerProgram(matrix=[[1, -1]], upper=1, **free),
        MixedIntegerProgram([-1, 0], [[1, -1]], upper=1),
        MixedIntegerProgram(
            matrix=[[0, 2]], lower=1, upper=1, **free
        ),  # its relaxation is unbounded
        MixedIntegerProgram(matrix=[[1, 1]], bounds=(0.2, 0.8), **free),
        # This holds within the tolerance, and only so.
        MixedIntegerProgram([1], [[1.0]], lower=500.0002, integrality=1, bounds=(0, 500)),
    ]
    statuses = [line["status"] for line in api.predict("mip", programs, **ENOUGH)]
    assert statuses == ["unbounded", "unbounded", "unsatisfiable", "unsatisfiable", "optimal"]


def test_faint_costs_and_far_bounds_get_the_right_answer_or_no_claim():
    programs = [
        MixedIntegerProgram([-1e-8, 1], [[1, 1], [1, -1]], [1, -math.inf], [math.inf, 1e10]),
        MixedIntegerProgram([-1e-8, 1], [[1, 1]], 1),
        MixedIntegerProgram([-1e-20, 1e6], [[1, 1]], 1),
        MixedIntegerProgram([-1], [[1e-9]], upper=1e12),
    ]
    first, second, *others = api.predict("mip", programs, **ENOUGH)
    assert (first["status"], first["cost"], second["status"]) == ("optimal", -100, "unbounded")
    assert all(x["status"] in ("feasible", "gave_up") and x["bound"] is None for x in others)


def test_a_fixed_charge_is_paid_in_full_under_a_large_coefficient():
    arrays = [1, 100, 500], [[1, -1e6, 0], [1, 0, 1]], [-math.inf, 1], [0, math.inf]
    program = MixedIntegerProgram(
        *arrays, integrality=[0, 1, 0], bounds=(0, [math.inf, 1, math.inf])
    )
    (line,) = api.predict("mip", program, **ENOUGH)
    assert (line["status"], line["values"]) == ("optimal", [1, 1, 0])


def test_the_rows_that_clash_are_few_and_all_needed():
    rng = np.random.default_rng(0)
    matrix, lower = rng.integers(1, 5, (40, 6)), np.ones(40)
    # Three pairs of three things cannot each hold exactly one, though halves would do.
    matrix[[3, 17, 31]] = np.pad([[1, 1, 0], [0, 1, 1], [1, 0, 1]], ((0, 0), (0, 3)))
    upper = np.where(np.isin(np.arange(40), [3, 17, 31]), 1, math.inf)
    program = MixedIntegerProgram(np.ones(6), matrix, lower, upper, integrality=1, bounds=(0, 9))
    (line,) = api.predict("mip", program, **ENOUGH)
    assert line["clash"] == ["row[3]", "row[17]", "row[31]"]


@pytest.mark.parametrize("seed", [1, 4, 7])
def test_the_best_within_some_changes(seed):
    program = small_program(seed, 1)
    start = [*program.linear.least[:3], math.nan]
    (line,) = api.predict("mip", program, start=start, max_changes=2, **ENOUGH)
    best = optimum(program, lambda point: sum(point != start[:3]) <= 2)
    assert line["cost"] == pytest.approx(best, abs=1e-5)


def test_no_proof_is_claimed_where_a_change_had_to_be_limited():
    program = MixedIntegerProgram([-1], [[1]], upper=10**6, integrality=1)
    (line,) = api.predict("mip", program, start=[0], max_changes=1, **ENOUGH)
    assert (line["status"], line["bound"]) == ("feasible", None)


@pytest.mark.parametrize("family", ["roster", "assignment", "job_shop", "lots", "network"])
def test_each_kind_of_part_keeps_the_best_solution_and_frees_some(family):
    program = FAMILIES[family](np.random.default_rng(0), 900 if family == "roster" else 100)
    alone = {"max_flips": 20_000} if family in ("roster", "assignment") else ENOUGH
    (line,) = api.predict("mip", program, **alone)
    model, x = Model(program), np.array(line["values"], float)
    parts = Neighbourhoods(model, np.random.default_rng(0))
    assert parts.kinds(has_solution=True)
    for kind in parts.kinds(has_solution=True):
        free = parts.free(kind, 0.3, x)
        assert free[~program.linear.is_whole].all()
        assert 0 < free.sum() < len(x) or kind.among_used
        assert checked_already(model.part(free, x)).fault(x[free]) is None
    if family == "roster":
        days = parts.free(Kind("run 1", False), 0.25, x)
        names = np.array(program.names)[days & program.linear.is_whole]
        chosen = {int(name.split("_")[2]) for name in names if name.startswith("works")}
        assert chosen == set(range(min(chosen), min(chosen) + 7))


def test_rounding_the_relaxation_needs_no_solution():
    program = FAMILIES["assignment"](np.random.default_rng(0), 120)
    model = Model(program)
    parts = Neighbourhoods(model, np.random.default_rng(0))
    with closing(Highs()) as highs:
        given = Slice(None, 30, 0, highs, lambda: False)
        parts.learn_from(relax(model, given).relaxation)
        assert parts.kinds(has_solution=False) == [ROUNDING]
        free, x = parts.around_relaxation(0.15)
        (found,) = round_off(model, free, x, given).solutions
        assert free.mean() < 0.7
        assert model.cost(model.tidied(found)) < 1.05 * model.cost(parts.relaxation.values)
        assert program.fault(found) is None
        unreachable = round_off(model, free, x, replace(given, best=parts.relaxation.values))
        assert unreachable.is_finished


@pytest.mark.parametrize("family", ["job_shop", "flows", "network"])
def test_rounding_to_suit_the_flows_gives_a_solution_near_the_relaxation(family):
    model = Model(FAMILIES[family](np.random.default_rng(0), 700))
    with closing(Highs()) as highs:
        given = Slice(None, 30, 0, highs, lambda: False)
        relaxed = relax(model, given).relaxation.values
        (found,) = to_suit_flows(model, relaxed)(given).solutions
    assert model.program.fault(found) is None
    assert model.cost(found) < 3 * model.cost(relaxed)


def test_flips_alone_are_repeatable_by_either_runner_and_never_lose_a_start():
    program = FAMILIES["roster"](np.random.default_rng(1), 500)
    (line,) = api.predict("mip", program, max_flips=20_000)
    assert line["cost"] == program.cost(line["values"])
    assert [line] == api.predict("mip", program, max_flips=20_000, settings={"rollout": "auto"})
    (again,) = api.predict("mip", program, max_flips=50, start=line, seed=1)
    assert again["cost"] <= line["cost"]
    with pytest.raises(api.InputError, match="span_0 is continuous, and is no slack"):
        api.predict("mip", FAMILIES["job_shop"](np.random.default_rng(1), 20), max_flips=1)


@pytest.mark.parametrize("solver", ["policy", "highs"])
def test_in_batches_too_any_program_is_solved(solver):
    settings = {"task.family": "flows"}
    lines = api.predict("mip", length=20, count=2, solver=solver, settings=settings)
    assert [line["status"] for line in lines] == ["optimal"] * 2


def test_on_two_cores_the_operators_share_a_solution_and_no_bound_passes_it(monkeypatch):
    monkeypatch.setattr("openlm.problems.mixed.solving.thread_count", lambda: 2)
    program = FAMILIES["roster"](np.random.default_rng(2), 2500)
    (first,) = api.predict("mip", program, max_flips=20_000)
    (line,) = api.predict("mip", program, time_limit=3, start=first)
    assert program.cost(line["values"]) == line["cost"] < first["cost"]
    assert line["bound"] is None or line["bound"] <= line["cost"]
    assert line["improved_by"]
