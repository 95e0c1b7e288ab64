"""Routing files and their answers, through the commands."""

import json
import sys
from pathlib import Path

import pytest
import vrplib

import openlm as api
from benchmarks.routes.files import write_instance
from tests.routes.helpers import SMALL_VRP, SQUARE_TSP, write

BRIEFLY = "--max-flips=24"
BEST_SOL = "Route #1: 1 2\nRoute #2: 3 4\nCost 40\n"


def with_line(line, text=SMALL_VRP):
    return text.replace("NODE_COORD_SECTION", f"{line}\nNODE_COORD_SECTION")


def served(line):
    return sorted(map(sorted, line["routes"]))


@pytest.mark.parametrize(
    "text",
    [
        SMALL_VRP,
        "\ufeff" + SMALL_VRP.replace(" ", "\t").replace("\n", " \r\n\r\n"),
        SMALL_VRP.lower().replace(" : ", ":"),
        SMALL_VRP.replace("small", "GEOFF's DEPOT_SECTION\nCOMMENT : a: b\nCOMMENT : 2 trucks"),
        SMALL_VRP.replace("2 3 4\n3 6 8", "3 6 8\n2 3.0 0.4e1").replace("1 0\n2 4", "2 4\n1 0"),
        SMALL_VRP.replace("CAPACITY : 10\n", "").replace("EOF", "CAPACITY : 10"),
        SMALL_VRP.replace("DEPOT_SECTION\n1\n-1\n", "").replace("TYPE : CVRP\n", ""),
        SMALL_VRP.replace("1\n-1", "1 -1"),
        with_line("VEHICLES : 4\nSERVICE_TIME : 0"),
        # 0.1 + 0.2 is more than 0.3 as floats.
        SMALL_VRP.replace(": 10", ": 0.3").replace("4\n3 6\n4 5\n5 5", "0.1\n3 0.2\n4 .15\n5 .15"),
    ],
)
def test_an_ordinary_file_gives_the_same_answer(openlm, text):
    (line,) = openlm("solve", write("small.txt", text), BRIEFLY).ok().lines
    assert (served(line), line["cost"], line["status"]) == ([[1, 2], [3, 4]], 40, "solved")


def test_customers_are_numbered_without_the_depot_wherever_it_is(openlm):
    text = SMALL_VRP.replace("1 0 0\n2 3 4", "1 3 4\n2 0 0").replace("1 0\n2 4", "1 4\n2 0")
    (line,) = openlm("solve", write("a.vrp", text.replace("1\n-1", "2\n-1")), BRIEFLY).ok().lines
    assert (served(line), line["cost"]) == ([[1, 2], [3, 4]], 40)


@pytest.mark.parametrize(
    ("kind", "cost"),
    [("EUC_2D", 29), ("FLOOR_2D", 28), ("CEIL_2D", 30), ("EXACT_2D", 28_916), ("ATT", 11)],
)
def test_distances_are_rounded_as_the_file_says(openlm, kind, cost):
    # The sides are 10, 5.546 and 13.370.
    nodes = "NODE_COORD_SECTION\n1 0 0\n2 10 0\n3 12.4 5\n"
    (line,) = openlm("solve", write("a.tsp", f"EDGE_WEIGHT_TYPE: {kind}\n{nodes}"), BRIEFLY).lines
    assert line["cost"] == cost


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL_VRP.replace("EOF", "TIME_WINDOW_SECTION\n1 0 9"), "time windows"),
        (SMALL_VRP.replace(": CVRP", ": VRPTW"), "time windows"),
        ("C101\nVEHICLE\nNUMBER CAPACITY\n25 200\nCUST NO. XCOORD. READY TIME\n", "time windows"),
        (SMALL_VRP.replace("1\n-1", "1\n2\n-1"), "several depots"),
        (with_line("VEHICLES : 2"), "a limit on the vehicles"),
        (with_line("VEHICLES : 2", SQUARE_TSP), "several salesmen"),
        (with_line("DISTANCE : 200"), "a limit on a route's length"),
        (with_line("SERVICE_TIME : 10"), "service times"),
        (SMALL_VRP.replace("EUC_2D", "EXPLICIT"), "in place of coordinates"),
        (SMALL_VRP.replace("EUC_2D", "GEO"), "EDGE_WEIGHT_TYPE GEO"),
        (SMALL_VRP.replace("EOF", "BACKHAUL_SECTION\n1 0"), "backhauls"),
        (SMALL_VRP.replace("EOF", "CAPACITY_SECTION\n1 5"), "vehicles of several kinds"),
        (SQUARE_TSP + "FIXED_EDGES_SECTION\n1 2\n-1", "fixed edges"),
        (SQUARE_TSP.replace(": TSP", ": ATSP"), "depend on the direction"),
        (with_line("SPEED : 3"), "SPEED is not understood"),
        (SMALL_VRP.replace("EDGE_WEIGHT_TYPE : EUC_2D\n", ""), "no EDGE_WEIGHT_TYPE"),
        (SMALL_VRP.replace("CAPACITY : 10\n", ""), "no CAPACITY"),
        (SMALL_VRP.replace(": 10", ": 1,000"), "CAPACITY must be a number"),
        (with_line("CAPACITY : 11"), "CAPACITY comes twice"),
        (SMALL_VRP.replace("5 -6 8\n", ""), "DIMENSION is 5, but there are 4"),
        (SMALL_VRP.replace("5 5\n", ""), "4 demands for 5 nodes"),
        (SMALL_VRP.replace("5 -6 8", "4 -6 8"), "each node from 1 to 5 once"),
        (SMALL_VRP.replace("5 -6 8", "5 -6"), "a node and its x and y"),
        (SMALL_VRP.replace("5 -6 8", "5 nan 8"), "a node and its x and y"),
        (SMALL_VRP.replace("5 5\n", "5 -5\n"), "no demand below 0"),
        (SMALL_VRP.replace(": 5", ": 1000000000"), "100,001"),
        (SMALL_VRP + SMALL_VRP, "after EOF"),
        (SQUARE_TSP.replace("10", "0.9"), "all are about 1 or less"),
    ],
)
def test_a_variant_or_a_damaged_file_is_refused_by_name(openlm, text, cause):
    openlm("solve", write("a.vrp", text), BRIEFLY).refused("a.vrp", cause)


@pytest.mark.parametrize("solver", ["policy", "nearest", "beam"])
def test_a_demand_above_the_capacity_is_unsatisfiable(openlm, solver):
    path = write("a.vrp", SMALL_VRP.replace("3 6\n", "3 11\n"))
    result = openlm("solve", path, f"--solver={solver}", "--time-limit=0.1", "-o", "a.sol")
    assert (result.code, result.lines[0]["status"]) == (1, "unsatisfiable")
    assert not Path("a.sol").exists()
    (line,) = api.predict("cvrp", path, solver=solver)
    assert line["routes"] is None
    assert "customer 2 is above" in line["reason"] == result.lines[0]["reason"]


@pytest.mark.parametrize(("text", "cost"), [(SMALL_VRP, 40), (SQUARE_TSP, 40)])
@pytest.mark.parametrize("solver", ["policy", "rerouting", "nearest", "pyvrp"])
def test_each_solvers_answer_is_written_verified_and_drawn(openlm, text, cost, solver):
    flags = f"--solver={solver}", "--time-limit=0.3", "-o", "a.sol"
    result = openlm(
        "solve", write("a.vrp", text), *flags, *["--picture=a.png"] * (solver == "policy")
    )
    (line,) = result.ok().lines
    assert vrplib.read_solution("a.sol") == {"routes": line["routes"], "cost": line["cost"]}
    assert line["cost"] >= cost
    assert Path("a.png").exists() == (solver == "policy")
    for answer in ("a.sol", write("a.json", result.out)):
        assert openlm("verify", "a.vrp", answer).ok().out == f"valid: cost {line['cost']}\n"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("route 1:\t1\t2\r\nROUTE #2 : 4  3\r\n", None),
        ("Route #1: 1 2\nRoute #2: 3", "customer 4 is not visited"),
        ("Route #1: 1 2\nRoute #2: 3 4\nRoute #3: 1", "customer 1 is visited 2 times"),
        ("Route #1: 2 3\nRoute #2: 4 5", "there is no customer 5: they go from 1 to 4"),
        ("Route #1: 1 4\nRoute #2: 2 3", "route 2 carries more than the capacity"),
        (BEST_SOL.replace("40", "39"), "it states a cost of 39, but has 40"),
    ],
)
def test_verify_says_what_is_wrong(openlm, answer, reason):
    result = openlm("verify", write("a.vrp", SMALL_VRP), write("a.sol", answer), "--json")
    assert (result.code, json.loads(result.out)["reason"]) == (int(bool(reason)), reason)


def test_a_tsplib_tour_has_the_files_own_nodes(openlm):
    text = (
        "TYPE : TSP\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 30 40\n3 0 40\n4 30 0"
    )
    path = write("a.tsp", f"{text}\nDEPOT_SECTION\n3\n-1\n")
    crossing = write("a.opt.tour", "NAME : a\r\nTOUR_SECTION\r\n3 4\r\n1\r\n2\r\n-1\r\nEOF\r\n")
    assert openlm("verify", path, crossing).ok().out == "valid: cost 160\n"
    openlm("solve", path, "--start", crossing, BRIEFLY, "-o", "b.tour").ok()
    nodes = Path("b.tour").read_text().partition("TOUR_SECTION")[2].split()
    assert " ".join(nodes) in ("1 3 2 4 -1 EOF", "1 4 2 3 -1 EOF")
    assert openlm("verify", path, "b.tour").ok().out == "valid: cost 140\n"
    openlm("verify", path, write("c.tour", "TOUR_SECTION\n0 1 2 3 -1")).refused("each node from 1")


def test_a_start_is_kept_or_refused_and_never_replaced(openlm):
    solve = "solve", write("a.vrp", SMALL_VRP), "--max-flips=0"
    apart = write("apart.sol", "".join(f"Route #{n}: {n}\n" for n in range(1, 5)))
    assert openlm(*solve, "--start", apart).ok().lines[0]["cost"] == 60
    assert openlm(*solve, "--start", apart, BRIEFLY).ok().lines[0]["cost"] == 40
    assert api.predict("cvrp", "a.vrp", max_flips=0, start=[[1], [2], [3, 4]])[0]["cost"] == 50
    openlm(*solve, "--start", write("b.sol", "Route #1: 1 2")).refused("customer 3 is not visited")
    openlm(*solve, "--start", write("c.sol", "1 2 3 4")).refused("c.sol has no routes")
    openlm(*solve, "--start", apart, "--solver=nearest").refused("start")
    openlm(*solve, "--start", apart, "-o", apart).refused("it is an input")
    openlm(*solve, "-o", "a.vrp").refused("it is an input")
    openlm("solve", ".", "-o", "all.sol").refused("for one instance")
    openlm("solve", write("a.cnf", "p cnf 1 1\n1 0\n"), "-o", "x").refused("--output is not for")


def test_a_folder_of_tours_and_routes_is_solved_one_task_at_a_time(openlm):
    write("a.vrp", SMALL_VRP), write("a.sol", BEST_SOL), write("b.vrp", SQUARE_TSP)
    openlm("solve", ".").refused("--task cvrp or --task tsp")
    for task, name in (("cvrp", "a.vrp"), ("tsp", "b.vrp")):
        assert [x["id"] for x in openlm("solve", ".", "--task", task, BRIEFLY).ok().lines] == [name]


def test_tuning_trains_on_the_folder_and_compares(openlm):
    Path("mine").mkdir()
    for number in range(4):
        write_instance(Path(f"mine/{number}.vrp"), 8 + number, number)
    result = openlm("tune", "mine", "-o", "mine.ckpt", "--time-limit=1.5").ok()
    assert "Of 2 held-out instances" in result.out
    assert int(result.out.split()[0]) > 0  # steps
    openlm("solve", "mine/0.vrp", "--ckpt=mine.ckpt", BRIEFLY).ok()


def test_a_users_own_task_of_the_same_name_is_not_replaced(openlm, monkeypatch):
    source = "from tour import Tour\nfrom dataclasses import dataclass\n@dataclass(frozen=True)\n"
    write("tsp.py", f"{source}class Mine(Tour):\n    name = 'tsp'\n")
    write("cvrp.py", "raise SystemExit('a script that is no task')")
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr("openlm.core.task.TASKS._classes", dict(api.core.task.TASKS._classes))
    result = openlm("solve", write("a.tsp", SQUARE_TSP), "--task=tsp")
    del sys.modules["tsp"]
    result.refused("tsp.Mine", "both are called tsp")
    openlm("solve", write("a.vrp", SMALL_VRP), "--task=cvrp", BRIEFLY).ok()
