"""Graphs as other programs write them: each is read as meant, or refused by name."""

import csv
import io
import itertools
import logging
import random
from contextlib import suppress
from pathlib import Path

import networkx
import numpy as np
import pytest
import scipy.sparse
import torch

import openlm as api
from openlm.files import number_rows, sources
from openlm.problems.reading import read_records
from openlm.tasks.shortest_path.task import ShortestPath
from tests.helpers import read_lines


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "openlm")

    def read(text, name="graph", **settings):
        caplog.clear()
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        (record,) = read_records(ShortestPath(**settings), tmp_path / name, False)
        return record.data

    return read


def warnings_in(caplog):
    return " ".join(one.getMessage() for one in caplog.records if one.levelname == "WARNING")


def edges_of(graph):
    """As "a-b" or "a>b", with any weight but 1 after a colon."""
    names = graph.names or range(1, graph.vertices + 1)
    return "|".join(
        f"{names[tail]}{'>' if graph.directed else '-'}{names[head]}"
        + f":{weight:g}" * (weight != 1)
        for (tail, head), weight in zip(graph.ends.tolist(), graph.weights.tolist(), strict=True)
    )


GML = 'Creator "x"\ngraph\n[\n directed 1\n node [ id 0 label "é" ]\n node [ id 1 label "b" ]\n'
GML += " edge [ source 0 target 1 value 4 ]\n]\n"
READ = {
    "SNAP": ("# Directed graph: lanes\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n", "1>2|2>1"),
    "SNAP, undirected": ("# Undirected graph: roads\n1\t2\n2\t3\n", "1-2|2-3"),
    "KONECT": ("% asym posweighted\n% 2 3 3\n1 2 5 99\n2 3\t6 99\n", "1>2:5|2>3:6"),
    "KONECT, two sides": ("% bip unweighted\n1 2\n2 1\n", "left 1-right 2|left 2-right 1"),
    "Gephi": ("Source,Target,Type,Weight\n1,2,Directed,3\n2,3,Directed,1\n", "1>2:3|2>3"),
    "Gephi, mixed": ("Source,Target,Type\n1,2,Directed\n2,3,Undirected\n", "1>2|2>3|3>2"),
    "Gephi, undirected": ("Source,Target,Type\n1,2,Undirected\n", "1-2"),
    "hash tags": ("source,target\n#tea,#jam\nkim,#tea\n", "#tea-#jam|kim-#tea"),
    "a row left out": ("from,to\na,b\n#b,c\nc,a\n", "a-b|c-a"),
    "a quoted hash": ('from,to\nA,"Pier # 5"\nB,"Pier # 6"\n', "A-Pier # 5|B-Pier # 6"),
    "remarks": ("a,b,2 # near, new\nb,c,3\n", "a-b:2|b-c:3"),
    "braces": ("from,to\na,s{1}\nb,s{2}\n", "a-s{1}|b-s{2}"),
    "a line break": ('from,to,weight\nA,"B\n# C",2\nB,D,3\n', "A-B\n# C:2|B-D:3"),
    "a column of text": ("from,to,kind\n1,2,road\n", "1-2"),
    "pandas' index": ("\tsource\ttarget\n0\t1\t2\n1\t2\t3\n", "1-2|2-3"),
    "pandas' index and names": (",a,b\n0,5,6\n1,6,7\n", "5-6|6-7"),
    "R's row names": ('"from" "to"\n"1" 1 2\n"2" 2 3\n', "1-2|2-3"),
    "R's own names": ('"V1" "V2"\n"1" 7 8\n"2" 8 9\n', "7-8|8-9"),
    "NumPy's heading": ("# to,from,weight\n1,2,0.5\n2,3,2\n", "2-1:0.5|3-2:2"),
    "towns": ("Origino,Destvik\nAlba,Origino\n", "Origino-Destvik|Alba-Origino"),
    "words run together": ("fromcity,tocity\nA,B\n", "A-B"),
    "Excel's separator": ("sep=;\nfrom;to\nA,a;B\n", "A,a-B"),
    "decimal commas": ("from;to;weight\nA;B;1,5\nB;C;2\n", "A-B:1.5|B-C:2"),
    "tuples": ("(0, 0) (0, 1) {}\n(0, 1) (1, 1) {}\n", "(0, 0)-(0, 1)|(0, 1)-(1, 1)"),
    "aligned tabs": ("a\t\tb\t2\nlong\tb\t\t3\n", "a-b:2|long-b:3"),
    "tabs after commas": ("a,\tb\nb,\tc\n", "a-b|b-c"),
    "joined files": ("from,to\na,b\nfrom,to\nb,c\n", "a-b|b-c"),
    "an id first": ("id,fromcity,tocity\n10,a,b\n20,b,c\n", "a-b|b-c"),
    "prose above": ("# from -> to\n1 2 5\n2 3 7\n", "1-2:5|2-3:7"),
    "commas in remarks": ("1 2 # Paris, France\n2 3 # Rome, Italy\n", "1-2|2-3"),
    "a column of remarks": ("a\tb\t# x\nb\tc\t# y\n", "a-b|b-c"),
    "a remark without a space": ("1,2\n2,3 #x\n", "1-2|2-3"),
    "no weights yet": ("\tfrom\tto\tweight\n0\t5\t6\t\n1\t6\t7\t\n", "5-6|6-7"),
    "R's round numbers": ('"from","to"\n1,1e+05\n100000,2\n', "1-100000|100000-2"),
    "leading zeros": ("007 7\n7 8\n", "007-7|7-8"),
    "one percent sign": (
        "%MatrixMarket matrix coordinate pattern symmetric\n6 6 1\n2 1\n",
        "2-1",
    ),
    "a matrix": ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 2.5", "1>2:2.5"),
    "half of the edges": ("p edge 4 4\ne 1 2\ne 1 3\n", "1-2|1-3"),
    "GML": (GML.replace("value", "length"), "é>b:4"),
    "OSMnx": ("u,v,key,length\n11,12,0,50.5\n", "11-12:50.5"),
    "a length and lanes": ("from,to,length,lanes\na,b,1,2\na,c,100,2\n", "a-b|a-c:100"),
    "a unit": ("origin,destination,Distance (km)\na,b,7\n", "a-b:7"),
    "other names for the ends": ("here,there,km\na,b,2\n", "a-b:2"),
    "any heading over numbers": ("Exam A,Exam B\n1,2\n2,3\n", "1-2|2-3"),
    "a title": ("Roads of Rome\nfrom,to,weight\na,b,2\n", "a-b:2"),
    "a padded title": ("Roads,,\nSaved on,1 May,\n,,\nfrom,to,weight\na,b,2\n", "a-b:2"),
    "a title over numbers": ("The roads of Rome\n1 2\n2 3\n", "1-2|2-3"),
    "a heading of two rows": ("Ends,,Values\nfrom,to,weight\na,b,2\n", "a-b:2"),
    "an id first, in a comment": ("# id,source,target\n10,1,2\n20,2,3\n", "1-2|2-3"),
    "nested attributes": ("0 1 {'weight': 2, 'meta': {'weight': 9}}\n", "0-1:2"),
    "empty rows": ("from;to\n;\na;b\n\n;\nb;c\n", "a-b|b-c"),
    "only hash tags": ("#tea #jam 3\n#jam #bun 4\n", "#tea-#jam:3|#jam-#bun:4"),
    "a hash after a digit": ("u1 #tea 2\n#tea u2 3\n", "u1-#tea:2|#tea-u2:3"),
    "a number left out": ("1 2\n#7 8\n2 3\n", "1-2|2-3"),
    "a ring with weights": ("1,2,5\n2,3,4\n3,1,2\n", "1-2:5|2-3:4|3-1:2"),
    "a first edge like pandas' heading": ("0,1\n1,2\n", "0-1|1-2"),
    "columns in any order": ("weight,to,from\n5,\u00e9,a\n1,b,e\u0301\n", "a-é:5|é-b"),
    "Windows-1252": ("René;Renè\nRenè;Zoë\n".encode("cp1252"), "René-Renè|Renè-Zoë"),
    "a semicolon in a name": ("x;y,b,2\nb,c,3\n", "x;y-b:2|b-c:3"),
    "a comma in a name": ("x,y;b;2\nb;c;3\n", "x,y-b:2|b-c:3"),
    "names like a heading's": ("start end 2\nend c 3\n", "start-end:2|end-c:3"),
    "attributes": (
        "a b {\"weight\": 9}\nb c {'x': 1, 'weight': np.float64(2.5)}\n",
        "a-b:9|b-c:2.5",
    ),
    "an empty label": ("from\tto\tlabel\tweight\na\tb\t\t5\n", "a-b:5"),
    "whole floats": ("source,target\n1,2.0\n2.000E+00,3\n", "1-2|2-3"),
    "other floats": ("1.1 1.10\n", "1.1-1.10"),
    "descriptors": ("p edge 2 1\nd 2 L2\nv 0.5 1\nx 1 2\ne 1 2\n", "1-2"),
    "binary DIMACS": (b"11\np edge 3 2\n\x00\x80\x40", "2-1|3-2"),
}


@pytest.mark.parametrize("case", READ)
def test_a_file_with_one_sensible_reading_is_read(read, caplog, case):
    text, edges = READ[case]
    assert edges_of(read(text)) == edges
    assert bool(warnings_in(caplog)) == (case == "half of the edges")
    assert caplog.text.count(": read as ") == 1


@pytest.mark.parametrize(
    ("text", "message", "settings", "edges"),
    [
        (
            "A B 1,5\nB C 4,5\n",
            "comma a decimal.*--format",
            {"format": "spaces"},
            "A-B:1.5|B-C:4.5",
        ),
        ("here,there,fee\na,b,2\n", "--columns", {"columns": "there,here,fee"}, "b-a:2"),
        ("here,there,fee\na,b,2\n", "--columns", {"columns": "from,to,weight"}, "a-b:2"),
        ("a,b,fee\nc,d,2\n", "--columns", {"weight_from": "fee"}, "c-d:2"),
        ("from,to,year\na,b,1999\n", "'year' the weight", {"weight_from": "none"}, "a-b"),
        ("from,to,year\na,b,1999\n", "--weight-from", {"columns": "from,to"}, "a-b"),
        ("from,to,km,minutes\na,b,2,3\n", "--weight-from", {"weight_from": "minutes"}, "a-b:3"),
        ("from,to,weight\na,b,9\na,c,\n", "line 3.*no weight", {"weight_from": "none"}, "a-b|a-c"),
        ("a b {'weight': 9}\na c {}\n", "line 2.*no weight", {"weight_from": "none"}, "a-b|a-c"),
        (GML, "'value' the weight", {"weight_from": "value"}, "é>b:4"),
        ("from,to\na,b,3\n", "--columns", {"columns": "from,to,weight"}, "a-b:3"),
        ("# Nodes: 3 Edges: 3\n1\t2\n2\t3\n", "cut off", None, None),
        ("% sym unweighted\n% 3 3 3\n1 2\n2 3\n", "cut off", None, None),
        ("A,Pier # 5\nB,A\n", "--format.*csv", {"format": "csv"}, "A-Pier # 5|B-A"),
        ("kim lee\n#tea kim\n", "line 2.*--format", {"format": "spaces"}, "kim-lee|#tea-kim"),
        ("0,1\n5,6\n6,7\n", "heading", {"columns": "0,1"}, "5-6|6-7"),
        ("u,v\na,b\nb,c\n", "heading", {"columns": "u,v"}, "a-b|b-c"),
        ("a b\nc d\n", "heading", {"columns": "from,to"}, "a-b|c-d"),
        ("0,5,6\n1,6,7\n2,7,5\n", "-,from,to", {"columns": "-,from,to"}, "5-6|6-7|7-5"),
        ('"1" 5 6\n"2" 6 7\n"3" 7 5\n', "-,from,to", {"columns": "-,from,to"}, "5-6|6-7|7-5"),
        ("4 3\n1 2\n2 3\n2 4\n", "--format", {"format": "edges"}, "4-3|1-2|2-3|2-4"),
        ("A-B 5\nB-C 5\n", "weights", {"columns": "from,to"}, "A-B-5|B-C-5"),
        ("0,0 0,1\n0,1 1,1\n", "--format", {"format": "spaces"}, "0,0-0,1|0,1-1,1"),
        ("a,x;b,y\nb,y;c,z\n", "--format", {"format": "semicolons"}, "a,x-b,y|b,y-c,z"),
        ("a,b\nNew York\nb,c\n", "line 2.*two names", None, None),
        ("New York Rome\nRome Oslo\nOslo Bern\n", "line 1", None, None),
        ("1,2,0,9\n2,3,0,8\n", "--columns", {"columns": "from,to,-,weight"}, "1-2:9|2-3:8"),
        ("a -> b\nb -> c\n", "--columns", {"columns": "from,-,to", "directed": True}, "a>b|b>c"),
        ("1 - 2\n2 - 3\n", "arrow", {"columns": ["from", "-", "to"]}, "1-2|2-3"),
        ("start end\nstart a\n", "--columns from,to", {"columns": "from,to"}, "start-end|start-a"),
        ("3 4\n1 2 5\n", "--format.*edges", {"format": "edges", "weight_from": "none"}, "3-4|1-2"),
        ("from\tto\tweight\nA\tB\t1\nB\t\t5\n", "line 3: a cell is empty", None, None),
        ("A\tB\t1\nB\t\t5\n", "line 2: a cell is empty", None, None),
        ('a,b\nb,"c\nc,d\n', "line 2: a quote opens", None, None),
        ('"A a" B 1,5\n', "comma a decimal", {"format": "spaces"}, "A a-B:1.5"),
        ("a\tb\t\t5\t1\n", "--columns", {"columns": "from,to,-,weight,-"}, "a-b:5"),
        ("A: B\nB: C\n", "colon", None, None),
        ("a;b;1,250\n", "thousands", None, None),
        ("1;2;1.250\n2;3;7\n", "thousands", None, None),
        ("Ulm,Bonn\nBONN,Ulm\n", "line 2.*same as 'Bonn'", {"format": "csv"}, "Ulm-Bonn|BONN-Ulm"),
        ("1,2\n2,NaN\n", "line 2.*missing vertex", {"format": "csv"}, "1-2|2-NaN"),
        ("Ann Lee E1 {}\nBob Roe E1 {}\n", "quote a name with spaces", None, None),
        ("from,to,km/h,metres\na,b,50,9\n", "--weight-from", {"weight_from": "metres"}, "a-b:9"),
        ("from,to,fare\na,b,$5\n", "'fare' the weight", {"weight_from": "none"}, "a-b"),
        (
            "#tea kim\nbob lee\n",
            "line 1.*--format",
            {"format": "spaces", "columns": "from,to"},
            "#tea-kim|bob-lee",
        ),
        ("a b 5\n\nc d\nd e\n", "no weight", None, None),
        (
            "nodeA,nodeB\nnodeC,nodeD\n",
            "heading",
            {"columns": "from,to"},
            "nodeA-nodeB|nodeC-nodeD",
        ),
        ("Zoë,Bob\n".encode() + "Bob,Zoë\n".encode("cp1252"), "line 2.*as UTF-8", None, None),
        (",a,2\n,b,3\n", "a cell is empty", None, None),
        ("from,to,weight\na,b,1,250\n", "3 columns, but this row has 4", None, None),
        ("(1, 2)\n(2, 3)\n", "two names", None, None),
        ("3 3\n1 2 1\n2 3 1\n3 1", "cut off", None, None),
        ("p sp 3 2\na 1 2 1e308\na 2 3 1e308\n", "overflow", None, None),
        ("graph [ node [ id 0 ", "cannot be read as GML", None, None),
        (
            "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 1\n",
            "Matrix Market",
            None,
            None,
        ),
        ("%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square", None, None),
    ],
)
def test_what_is_unclear_is_refused_and_the_named_setting_settles_it(
    read, text, message, settings, edges
):
    with pytest.raises(api.InputError, match=message):
        read(text)
    if settings is not None:
        assert edges_of(read(text, **settings)) == edges


def test_metis_is_told_by_its_suffix_or_the_setting(read):
    ring = "5 5\n2 5\n1 3\n2 4\n3 5\n4 1\n"
    edges = "1-2|1-5|2-3|3-4|4-5"
    assert edges_of(read(ring, "a.graph")) == edges_of(read(ring, format="metis")) == edges
    with pytest.raises(api.InputError, match="--format metis"):
        read(ring)
    weighted = read("% c\n3 1 011\n9 3 4\n9\n9 1 4\n", "a.metis")
    assert (weighted.vertices, edges_of(weighted)) == (3, "1-3:4")
    with pytest.raises(api.InputError, match="--format"):
        read(ring[:-4], "a.graph")
    assert edges_of(read("1 2\n2 3\n3 1\n", "a.graph")) == "1-2|2-3|3-1"


@pytest.mark.parametrize("writer", ["gml", "graphml", "edgelist"])
def test_what_networkx_writes_is_read_back(read, writer):
    graph = networkx.DiGraph([("a", "b", {"km": 2.5}), ("b", "c", {"km": 4})])
    file = io.BytesIO()
    getattr(networkx, f"write_{writer}")(graph, file)
    directed = True if writer == "edgelist" else None
    assert edges_of(read(file.getvalue(), weight_from="km", directed=directed)) == "a>b:2.5|b>c:4"
    with pytest.raises(api.InputError, match="miles"):
        read(file.getvalue(), weight_from="miles")


NAMES = ["a", "New York", "x,y", 'say "hi"', "#tag", "50%", "semi;colon", "s{1}", "é", "A # 1", "7"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
def test_a_table_as_the_csv_module_writes_it_is_right_or_refused(read, separator, quoting):
    rng = random.Random(0)
    unrefused = 0
    for _ in range(60):
        names = rng.sample(NAMES, 4)
        rows = [[*pair, rng.randint(2, 9)] for pair in itertools.combinations(names, 2)]
        columns = rng.choice([[0, 1, 2], [0, 1], [2, 1, 0]])
        heading = [["Source", "Target", "Weight"]] * (columns[0] == 2 or rng.random() < 0.5)
        file = io.StringIO()
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(
            [row[at] for at in columns] for row in heading + rows
        )
        expected = "|".join(f"{a}-{b}" + f":{weight}" * (2 in columns) for a, b, weight in rows)
        with suppress(api.InputError):
            saved = file.getvalue().encode(rng.choice(["utf-8-sig", "utf-16", "cp1252"]))
            assert edges_of(read(saved)) == expected, file.getvalue()
            unrefused += 1
    assert unrefused > 40


@pytest.mark.parametrize(
    ("first", "row"),
    [
        ("p edge 99 300\n", "e {} {}\n"),
        ("p sp 99 300\n", "a {} {} {}\n"),
        ("99 300\n", "{} {} {}\n"),
        ("# c\n", "{}\t{}\n"),
        ("to,from,weight\n", "{},{}, {}\n"),
    ],
)
def test_numbers_read_at_once_give_what_each_line_gives(read, monkeypatch, first, row):
    rng = random.Random(0)
    rows = (row.format(rng.randint(1, 99), rng.randint(1, 99), rng.random()) for _ in range(300))
    text = first + "".join(rows)
    monkeypatch.setattr(sources, "_CHUNK", 500)
    parsed = []
    parse = number_rows.parse_numbers
    monkeypatch.setattr(
        number_rows, "parse_numbers", lambda *x: parsed.append(parse(*x)) or parsed[-1]
    )
    quick = read(text)
    assert sum(len(part) for part in parsed) > 200
    monkeypatch.setattr(number_rows, "parse_numbers", lambda *_: None)
    plain = read(text)
    assert (edges_of(quick), quick.names) == (edges_of(plain), plain.names)


def test_the_flags_reach_the_reader_from_every_client(openlm):
    Path("lanes.csv").write_text("0,1,2\n1,2,3\n2,3,1\n")
    flags = "--task=shortest_path", "--solver=dijkstra", "--columns", "-,from,to", "--directed"
    result = openlm("solve", "lanes.csv", *flags).ok()
    assert result.lines[0]["predecessors"] == [None, 1, 2]
    understood = "separated by commas (from = column 2, to = column 3); directed; 3 vertices and 3"
    assert understood in " ".join(result.err.split())
    keys = "task=shortest_path", "solver=dijkstra", "task.columns=[-,from,to]", "task.directed=true"
    openlm("evaluate", *keys, "data.test_path=lanes.csv", "logger=csv", "hydra.run.dir=e").ok()
    assert read_lines("e/predictions.jsonl") == result.lines
    settings = {"task.columns": "-,from,to"}
    (line,) = api.predict("shortest_path", "lanes.csv", solver="dijkstra", settings=settings)
    assert line["predecessors"] == [None, 1, 1]
    openlm("solve", "lanes.csv", "--columns=from,from", "--task=maxcut").refused("--columns")
    openlm("solve", "lanes.csv", "--format=gml").refused("--task coloring")


def test_a_networkx_graphs_weights_are_never_guessed():
    streets = networkx.Graph([(0, 1, {"length": 9}), (0, 2, {"length": 1}), (2, 1, {"length": 1})])

    def predecessors(**settings):
        return api.predict(ShortestPath(**settings), streets, solver="dijkstra")[0]["predecessors"]

    assert predecessors() == [None, 2, 0]
    assert predecessors(weight_from="none") == [None, 0, 0]
    streets.edges[0, 1]["weight"] = 5
    with pytest.raises(api.InputError, match="2 of 3 edges have no 'weight'"):
        predecessors()
    assert predecessors(weight_from="length") == [None, 2, 0]


def test_a_task_without_weights_asks_nothing_about_them(openlm):
    Path("g.csv").write_text("from,to,year,weight\na,b,1999,\nb,c,2005,3\n")
    assert openlm("solve", "g.csv", "--task=coloring", "--max-flips=9").ok().lines[0]["colors"]


@pytest.mark.parametrize(
    ("text", "flag", "cut"),
    [
        ("from,to,weight\na,b,5\na,b,5\na,b,5\nb,c,6\na,c,6\n", "--repeats sum", 21),
        ("from,to,weight\na,b,5\na,b,5\na,b,5\nb,c,6\na,c,6\n", "--repeats once", 12),
        ("a b 2\nb a 3\n", "--repeats sum", 5),
        ("a b\nb a\nb c\n", "--repeats once", 2),
        ("# a QUBO\n2 3\n1 1 6\n2 2 4\n1 2 3\n", "--ignore-loops", 3),
        ("a b 2\nb a 2\nb c 3\nc b 3\n", "", 5),
        ("a b\nb b\n", "", 1),
        ("p edge 3 3\ne 1 2\ne 2 1\ne 2 3\n", "", 2),
    ],
)
def test_a_cut_counts_loops_and_repeats_only_as_it_is_told(openlm, text, flag, cut):
    Path("graph").write_text(text)
    solve = "solve", "graph", "--task=maxcut", "--max-flips=200"
    if flag:
        openlm(*solve).refused(flag.split()[0], "QUBO" if "QUBO" in text else "is listed")
    assert openlm(*solve, *flag.split()).ok().lines[0]["cut"] == cut


def test_a_qubo_of_dimod_or_scipy_is_refused_as_one(openlm):
    Path("model.coo").write_text("# vartype=SPIN\n0 1 -1.0\n1 2 2.0\n")
    openlm("solve", "model.coo").refused("QUBO")
    openlm("solve", "model.coo", "--task=maxcut").refused("QUBO")
    with pytest.raises(api.InputError, match="QUBO"):
        api.predict("maxcut", scipy.sparse.csr_array([[6, -3], [0, 4]]))


def test_a_zero_in_a_matrix_is_an_edge_only_where_someone_stored_it_for_a_path():
    matrix = scipy.sparse.csr_array(np.triu(np.ones((4, 4)), 1))
    matrix[0, 1] = 0
    assert api.predict("coloring", matrix)[0]["conflicts"] == 0
    assert api.predict("shortest_path", matrix, solver="dijkstra")[0]["predecessors"][1] == 0
    padded = scipy.sparse.csr_array(([5.0], ([0], [3])), (4, 4)).tobsr((2, 2))
    (line,) = api.predict("shortest_path", padded, solver="dijkstra")
    assert line["predecessors"] == [None, None, None, 0]


@pytest.mark.parametrize("task", ["maxcut", "coloring", "shortest_path", "openxor", "puzzle"])
def test_an_object_that_is_no_instance_is_refused(task):
    for thing in (torch.ones(3, 3), np.eye(2)):
        with pytest.raises(api.InputError):
            api.predict(task, thing)


def test_a_weight_that_is_no_number_is_refused():
    with pytest.raises(api.InputError, match="not a number"):
        api.predict("maxcut", networkx.Graph([(0, 1, {"weight": [1, 2]})]))
