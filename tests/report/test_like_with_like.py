"""A report compares only what is alike, and shows every setting that differs."""

from pathlib import Path

from openlm.report.plots import plots
from openlm.report.runs import load_runs, swept_keys
from openlm.report.statistics import pairs

SMALL = "task=coloring", "data.test_length=20", "data.test_size=4", "task.max_flips=50"


def evaluate(openlm, *each):
    for number, settings in enumerate(each):
        given = *settings.split(), "logger=csv", f"hydra.run.dir=runs/{number}"
        openlm("evaluate", *given).ok()
    runs = load_runs(Path("runs"))
    return runs, sorted(tuple(sorted((pair.first.name, pair.second.name))) for pair in pairs(runs))


def test_a_key_that_differs_between_solvers_is_shown_and_keeps_them_apart(openlm):
    own = (
        "solver=fms task.colors=2",
        "solver=tabucol task.colors=9",
        "ckpt_path=bundled task.colors=9",
    )
    runs, paired = evaluate(openlm, *(" ".join([*SMALL, one]) for one in own))
    assert swept_keys(runs) == ["solver", "task.colors"]
    assert paired == [("1", "2")]
    assert "task.colors" in openlm("report", "runs").ok().out


def test_only_the_same_instances_are_paired(openlm):
    own = "solver=fms", "solver=fms task.variety=0.01", "solver=fms task.tries=1 solver.eta=0.1"
    runs, paired = evaluate(openlm, *(" ".join([*SMALL, one]) for one in own))
    assert len({run.test_set for run in runs}) == 1  # their first instances are the same
    assert paired == [("0", "2")]


def test_two_sources_are_two_problems(openlm):
    Path("map.gr").write_text("p sp 2 2\na 1 2 1\na 2 1 1\n")
    common = "task=shortest_path data.test_path=map.gr"
    own = (
        "solver=dijkstra task.source=1",
        "solver=dijkstra task.source=2",
        "solver=random task.source=2",
    )
    assert evaluate(openlm, *(f"{common} {one}" for one in own))[1] == [("1", "2")]


def test_a_heat_map_has_every_solver_and_names_its_slice(openlm):
    solvers = (
        "solver=exact",
        "solver=random",
        "solver=beam solver.width=1",
        "solver=beam solver.width=9",
    )
    grid = (
        f"{one} data.test_length={n} data.test_density=0.2 data.test_size=8"
        for one in solvers
        for n in (20, 40)
    )
    maps = [
        plot for plot in plots(evaluate(openlm, *grid)[0]) if "map of solver and data" in plot.title
    ]
    assert [plot.figure.axes[0].get_title() for plot in maps] == [
        "at solver.width=1",
        "at solver.width=9",
    ]
    for plot in maps:
        rows = [label.get_text() for label in plot.figure.axes[0].get_yticklabels()]
        assert rows == ["beam", "exact", "random"]
