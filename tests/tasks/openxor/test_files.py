"""Instance and answer files, through `generate`, `solve` and `verify`."""

import json
from pathlib import Path

import pytest

from openlm.evaluation.sets import StoredSet
from openlm.problems.reading import read_records
from openlm.tasks.openxor.files import instance_lines
from openlm.tasks.openxor.task import OpenXOR
from tests.helpers import FIGURE_1, FIGURE_1_OPS, read_lines, write_lines

FIRST = {"id": "0", "bits": "0111101", "target": 1, "checkpoints": [[2, 0], [4, 1]]}
SECOND = {"id": "1", "bits": "101", "target": 0, "checkpoints": []}
CLEAN = f"{json.dumps(FIRST)}\n{json.dumps(SECOND)}\n"


def changed(**fields):
    return f"{json.dumps(FIRST | fields)}\n{json.dumps(SECOND)}\n"


VARIANTS = {
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": "\ufeff" + CLEAN.replace("\n", "\n\ufeff", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n\t\n"),
    "no last newline": CLEAN.strip(),
    "array": json.dumps([FIRST, SECOND]),
    "indented array": json.dumps([FIRST, SECOND], indent=2),
    "indented objects": json.dumps(FIRST, indent=2) + json.dumps(SECOND, indent=2),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "spaces": changed(bits="0111 101"),
    "commas": changed(bits="0, 1,1,1,1,0,1"),
    "tabs": changed(bits="0\t1\t11101\n"),
    "list": changed(bits=[0, 1, 1, 1, 1, 0, 1]),
    "other spellings": changed(bits=["0", 1.0, True, 1, 1, 0, 1], target="1"),
    "any order": changed(checkpoints=[[4, 1], [2, 0], [4, 1]]),
    "object": changed(checkpoints={"4": 1, "2": 0}),
    "named pairs": changed(checkpoints=[{"position": 4, "value": 1}, {"position": 2, "value": 0}]),
    "no id": "\n" + CLEAN.replace('"id": "0", ', "").replace('"id": "1", ', ""),
    "unknown fields": changed(note="caf\u00e9 \u2028", prompt={"a": [1]}).replace(
        "\\u2028", "\u2028"
    ),
    "capitals": CLEAN.replace("bits", "Bits"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_an_ordinary_file_reads_as_a_clean_one(tmp_path, name):
    text, path = VARIANTS[name], tmp_path / "in.jsonl"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    (batch,) = StoredSet(OpenXOR(), read_records(OpenXOR(), path, True)).batches()
    lines = zip(batch.ids, instance_lines(batch.instances), strict=True)
    assert [{"id": name, **line} for name, line in lines] == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIRST | {"bits": "0121101"}, "bit 3 must be 0 or 1, not 2"),
        (FIRST | {"bits": [0, 1, -1, 1]}, "bit 3 must be 0 or 1, not -1"),
        (FIRST | {"bits": [0, 0.5, 1, 1]}, "bit 2 must be 0 or 1, not 0.5"),
        (FIRST | {"bits": 111101}, "in quotes"),
        (FIRST | {"bits": ""}, "1 to 16,777,216 bits"),
        (FIRST | {"target": 2}, "target must be 0 or 1"),
        (FIRST | {"checkpoints": [[0, 1]]}, "positions count from 1"),
        (FIRST | {"checkpoints": {"8": 1}}, "positions count from 1"),
        (FIRST | {"checkpoints": [[2.5, 1]]}, "position 2.5"),
        (FIRST | {"checkpoints": [[2, 2]]}, "checkpoint at 2 must be 0 or 1"),
        (FIRST | {"checkpoints": [4, 1]}, "[position, value]"),
        (FIRST | {"word_bits": 9}, "from 1 to 8"),
        (FIRST | {"word_bits": 2, "bits": [1, 4, 0, 0]}, "word 2 must be from 0 to 3"),
        ({"bits": "01", "checkpoints": []}, '"target" is missing'),
        ({"bits": "01", "target": 1, "checkpoint": [[1, 0]]}, '"checkpoints" is missing'),
        ('{"bits": "01", "target": 1, "target": 0, "checkpoints": []}', "twice"),
        ('{"bits": "0111', "cut off"),
        ('{"bits": "0111", "target": 1,', "cut off"),
        ("42", "JSON object"),
    ],
)
def test_a_bad_line_is_refused_with_its_place(openlm, line, message):
    text = line if isinstance(line, str) else json.dumps(line)
    Path("in.jsonl").write_text(f"{json.dumps(SECOND)}\n\n{text}\n{json.dumps(SECOND)}\n")
    result = openlm("solve", "in.jsonl")
    result.refused("in.jsonl, line 3", message)
    assert result.out == ""


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"[]", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary data"),
        (b"[" + json.dumps(FIRST).encode() + b",", "cut off"),
    ],
)
def test_a_bad_file_is_refused(openlm, contents, message):
    Path("in.jsonl").write_bytes(contents)
    openlm("solve", "in.jsonl").refused("in.jsonl, line 1", message)


def test_an_error_in_an_array_names_its_line(openlm):
    Path("in.json").write_text(f"[\n{json.dumps(FIRST)},\n{json.dumps(FIRST | {'target': 5})}\n]")
    openlm("solve", "in.json").refused("in.json, line 3")
    openlm("solve", "absent.jsonl").refused("absent.jsonl", "No such file")


def test_generate_solve_verify(openlm):
    openlm(
        "generate", "--length=50", "--density=0.1", "--count=7", "--seed=3", "-o", "in.jsonl"
    ).ok()
    assert [len(line["checkpoints"]) for line in read_lines("in.jsonl")] == [5] * 7
    Path("out.jsonl").write_text(openlm("solve", "in.jsonl").ok().out)
    assert openlm("verify", "in.jsonl", "out.jsonl").ok().out == "7 of 7 valid\n"


@pytest.mark.parametrize(
    "flag", ["--length=0", "--length=16777217", "--density=1.5", "--density=nan", "--count=0"]
)
def test_generate_refuses_a_bad_size_and_keeps_the_old_file(openlm, flag):
    Path("in.jsonl").write_text("old")
    openlm("generate", flag, "-o", "in.jsonl").refused(flag.split("=")[0])
    assert Path("in.jsonl").read_text() == "old"


def test_unsatisfiable_instances_are_valid_input(openlm):
    contradiction = '{"id": 7, "bits": "11", "target": 1, "checkpoints": {"1": 0, "1": 1}}\n'
    Path("in.jsonl").write_text(json.dumps(FIGURE_1) + "\n" + contradiction)
    result = openlm("solve", "in.jsonl")
    assert result.code == 1
    assert [(one["id"], one["status"]) for one in result.lines] == [
        ("example", "solved"),
        (7, "unsatisfiable"),
    ]
    assert result.lines[1]["ops"] is None
    Path("out.jsonl").write_text(result.out)
    openlm("verify", "in.jsonl", "out.jsonl").ok()


@pytest.mark.parametrize(
    "ops",
    [
        FIGURE_1_OPS,
        FIGURE_1_OPS.lower(),
        FIGURE_1_OPS.title().split(),
        FIGURE_1_OPS.replace(" ", ", "),
    ],
)
def test_operators_in_any_case_and_layout(openlm, ops):
    openlm("verify", write_lines("in.jsonl", FIGURE_1), write_lines("out.jsonl", {"ops": ops})).ok()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"ops": "NOP " * 7, "status": "solved"}, "checkpoint at position 4, which requires 1"),
        ({"ops": "NOP XOR NOP NOP XOR NOP NOP"}, "target at position 7"),
        ({"ops": FIGURE_1_OPS + " NOP"}, "8 operators for 7 bits"),
        ({"ops": None, "status": "gave_up"}, "no attempt"),
        ({"ops": None, "status": "unsatisfiable"}, "but it has a solution"),
    ],
)
def test_verify_says_what_is_invalid(openlm, answer, message):
    write_lines("in.jsonl", FIGURE_1, SECOND)
    write_lines("out.jsonl", {"id": 1, "ops": "NOP NOP NOP"}, {"id": "example", **answer})
    result = openlm("verify", "in.jsonl", "out.jsonl")
    assert result.code == 1
    assert result.out.startswith("example: invalid")
    assert message in result.out
    assert "1 of 2 valid" in result.out


def test_verify_tells_a_missing_answer_from_a_bad_file(openlm):
    write_lines("in.jsonl", FIGURE_1, SECOND)
    good = {"id": "example", "ops": FIGURE_1_OPS}
    missing = openlm("verify", "in.jsonl", write_lines("out.jsonl", good))
    assert (missing.code, missing.out.splitlines()[0]) == (1, "1: invalid: has no answer")
    for second, message in [
        (good, "answered already"),
        ({"id": "other", "ops": "NOP"}, "no instance"),
        ({"id": "1", "ops": "NOP AND NOP"}, "operator 2"),
        ({"id": "1"}, '"ops" is missing'),
    ]:
        write_lines("out.jsonl", good, second)
        openlm("verify", "in.jsonl", "out.jsonl").refused("out.jsonl, line 2", message)
