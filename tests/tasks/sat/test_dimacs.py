import bz2
import gzip
import lzma
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pysat.solvers import Cadical153

from openlm import InputError
from openlm.problems.reading import read_records
from openlm.tasks.sat.task import SAT
from tests.helpers import DATA, needs_data

SATLIB = DATA / "satlib"

CLEAN = "p cnf 5 3\n1 -2 0\n2 3 -4 0\n-1 0\n"
VARIANTS = {
    "comments": "c caf\u00e9\nc\n" + CLEAN.replace("\n", "\nc 1 2 0\n"),
    "latin-1": b"c St\xfctzle\n" + CLEAN.encode(),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "tabs and indents": "  " + CLEAN.replace(" ", "\t ").replace("\n", " \n\n  "),
    "any layout": "p cnf 5 3\n1\n-2\n0\n2 +3 -4 0 -1 0",
    "satlib's ending": CLEAN + "%\n0\n\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz with a bom": lzma.compress(CLEAN.encode("utf-8-sig")),
}


def read_dimacs(path):
    (record,) = read_records(SAT(), path, for_policy=False)
    return record.data


def clauses_of(formula):
    return [part.tolist() for part in np.split(formula.literals, formula.sizes.cumsum())[:-1]]


@pytest.mark.parametrize("name", VARIANTS)
def test_an_ordinary_file_reads_as_a_clean_one(tmp_path, name):
    text, path = VARIANTS[name], tmp_path / "f.cnf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    formula = read_dimacs(path)
    assert (formula.variables, clauses_of(formula)) == (5, [[1, -2], [2, 3, -4], [-1]])


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "no header"),
        ("c\n1 2 0\n", 2, "expected the header"),
        ("p cnf 2\n", 1, "the header must be"),
        ("p cnf 2 1\np cnf 3 1\n", 2, "disagrees"),
        ("c\np cnf 2 2\n1 0\n", 2, "declares 2 clauses, but the file has 1"),
        ("p cnf 2 1\n1 0\n2 0\n", 3, "more clauses"),
        ("p cnf 2 1\n1 -3 0\n", 2, "literal -3"),
        ("p cnf 2 1\n1 99999999999999999999 0\n", 2, "beyond"),
        ("p cnf 20 1\n1 1_0 0\n", 2, "'1_0'"),
        ("p cnf 2 1\n1 x 0\n", 2, "'x'"),
        ("p cnf 2 3\n1 0\n1 2\n\n", 3, "no closing 0"),
        ("p cnf 2 1\n1 0\n%\n2 0\n", 4, "after the %"),
        ("p cnf 99999999999 1\n1 0\n", 1, "10,000,000 variables"),
        ("p cnf 1 99999999999\n1 0\n", 1, "50,000,000 clauses"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(openlm, text, line, message):
    Path("f.cnf").write_text(text)
    openlm("solve", "f.cnf").refused(f"f.cnf, line {line}:", message)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_cut_off_archive_is_refused(tmp_path, module):
    (tmp_path / "f.cnf.gz").write_bytes(module.compress(CLEAN.encode())[:-9])
    with pytest.raises(InputError, match="cut off"):
        read_dimacs(tmp_path / "f.cnf.gz")


def model_of(result):
    status, *lines = result.out.splitlines()
    assert (result.code, status) == (10, "s SATISFIABLE")
    assert all(line.startswith("v ") for line in lines)
    *model, closing = (int(word) for line in lines for word in line.split()[1:])
    assert closing == 0
    return model


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "p cnf 0 0\n",
        "p cnf 3 0\n",
        "p cnf 25 3\n7 7 7 0\n3 -3 0\n-7 25 25 0\n",
        "p cnf 1 1\n1 -1 0",
    ],
)
def test_solve_prints_a_whole_model(openlm, text):
    Path("formula").write_text(text)
    formula, model = read_dimacs(Path("formula")), model_of(openlm("solve", "formula"))
    assert [abs(literal) for literal in model] == list(range(1, formula.variables + 1))
    assert all(set(clause) & set(model) for clause in clauses_of(formula))


@pytest.mark.parametrize("limit", ["--max-flips=50", "--time-limit=0.05"])
@pytest.mark.parametrize(
    "text", ["p cnf 1 2\n1 0\n-1 0\n", "p cnf 1 2\n1 0\n0\n", "p cnf 0 1\n0\n"]
)
def test_what_propagation_refutes_is_unsatisfiable(openlm, text, limit):
    Path("f.cnf").write_text(text)
    assert openlm("solve", "f.cnf", limit).out == "s UNSATISFIABLE\n"


def test_a_wrong_model_is_never_printed(openlm, monkeypatch):
    Path("f.cnf").write_text(CLEAN)
    all_true = lambda indexed, problem, values: np.ones((len(values), 5), np.int16)  # noqa: E731
    monkeypatch.setattr("openlm.kernels.nogoods.indexed.IndexedProblems.assignments", all_true)
    assert openlm("solve", "f.cnf", "--solver=policy").out == "s UNKNOWN\n"
    assert openlm("solve", "f.cnf").out == "s UNKNOWN\n"


def test_memory_follows_the_literals(openlm):
    Path("small.cnf").write_text(CLEAN)
    model_of(openlm("solve", "small.cnf"))  # compiles
    n = 20_000  # padded to the long clause or the frequent variable, this would take gigabytes
    lines = [f"p cnf {n} {n}", " ".join(map(str, range(1, n + 1))) + " 0"]
    Path("f.cnf").write_text("\n".join(lines + [f"1 -{v} 0" for v in range(2, n + 1)]))
    tracemalloc.start()
    try:
        assert len(model_of(openlm("solve", "f.cnf"))) == n
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


@needs_data
def test_the_satlib_files_read_as_formulas_with_the_known_answers():
    unsatisfiable = ("uuf", "aim-50-1_6-no", "hole", "ssa")
    folders = ("as-found", "uf20-91", "uf50-218", "uf100-430", "uuf50-218")
    paths = [path for folder in folders for path in SATLIB.glob(f"{folder}/*.cnf")]
    paths.remove(SATLIB / "as-found/dubois100.cnf")
    assert len(paths) > 300
    for path in paths:
        with Cadical153(bootstrap_with=clauses_of(read_dimacs(path))) as solver:
            assert solver.solve() != path.name.startswith(unsatisfiable), path
    with pytest.raises(InputError, match="800 clauses, but the file has 598"):
        read_dimacs(SATLIB / "as-found/dubois100.cnf")
