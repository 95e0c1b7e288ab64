"""A seeded fuzz of each parser: any input gives a result or an InputError, within caps."""

import gzip
import json
import os
import random
import re
import time
import tracemalloc
import zipfile
from contextlib import suppress

import pytest

from openlm import InputError
from openlm.core.abilities import Reply
from openlm.evaluation.sets import StoredSet
from openlm.files.sources import Input
from openlm.problems.reading import read_records
from openlm.runs.folder import read_curves
from openlm.tasks.binary_program.task import BinaryPrograms
from openlm.tasks.coloring.task import Coloring
from openlm.tasks.maxcut.task import MaxCut
from openlm.tasks.maxsat.task import MaxSAT
from openlm.tasks.openxor import files, grading, prompt, replies
from openlm.tasks.openxor.task import OpenXOR
from openlm.tasks.sat.task import SAT
from openlm.tasks.shortest_path.task import ShortestPath
from tests.files.test_sources import SAMPLES, tarred, zipped
from tests.helpers import FIGURE_1, FIGURE_1_OPS, ROOT
from tests.tasks.programs import helpers as programs

WORDS = [
    *b"0 -1 +2 9999999 2147483648 1e999 nan -inf 0x10 1_0 .5 null true [ ] { } \" ' , : %".split(),
    *b"p c e a n cnf edge sp # \xef\xbb\xbf \xff\xfe \xc2\xb2 \xd9\xa3 \\ud800 XOR <think>".split(),
    *(b"\n", b"\r", b"\0", b"\t", b" ", b"9" * 5000, b"[" * 3000, b"XOR " * 500),
]


def mutations(sample, count):
    rng = random.Random(sample[:20])
    for _ in range(count):
        data = bytearray(sample)
        for _ in range(rng.choice([1, 1, 2, 4])):
            at = rng.randint(0, len(data))
            other = rng.choice([b"", rng.randbytes(1), data[rng.randint(0, len(data)) :]])
            data[at : at + rng.choice([0, 1, 1, 5, 999])] = rng.choice([other, rng.choice(WORDS)])
        yield bytes(data)


def instances(task):
    return lambda path: list(read_records(task, path, for_policy=True))


def answers(path):
    record = files.parse_instance(FIGURE_1 | {"id": "a"}, 0)
    with Input(path) as given:
        return grading.read_answers(
            given.only(), StoredSet(OpenXOR(), [record]), replies.read_reply
        )


def reply(path):
    return replies.classify(Reply(path.read_text(errors="replace")), 7)


PARSERS = {
    "instances": (instances(OpenXOR()), SAMPLES["openxor"] * 2),
    "a JSON array": (instances(OpenXOR()), json.dumps([FIGURE_1, FIGURE_1], indent=1)),
    "answers": (answers, json.dumps({"id": "a", "ops": FIGURE_1_OPS})),
    "cnf": (instances(SAT()), "c x\n" + SAMPLES["sat"] + "%\n0\n"),
    "col": (instances(Coloring()), SAMPLES["coloring"]),
    "gset": (instances(MaxCut()), SAMPLES["maxcut"]),
    "gr": (instances(ShortestPath()), SAMPLES["shortest_path"]),
    "edge list": (instances(ShortestPath()), 'from,to,weight\n"a b",c,1.5\n# x\nc,7,2\n'),
    "wcnf": (instances(MaxSAT()), programs.WCNF),
    "wcnf with a header": (instances(MaxSAT()), programs.OLD_WCNF),
    "opb": (instances(BinaryPrograms()), programs.OPB),
    "wbo": (instances(BinaryPrograms()), programs.WBO),
    "lp": (instances(BinaryPrograms()), programs.LP),
    "mps": (instances(BinaryPrograms()), programs.MPS),
    "gzip": (instances(SAT()), gzip.compress(SAMPLES["sat"].encode(), mtime=0)),
    "zip": (instances(SAT()), zipped({zipfile.ZipInfo("a.cnf"): SAMPLES["sat"]})),
    "tar": (instances(SAT()), gzip.decompress(tarred({"a.cnf": SAMPLES["sat"]}))[:2048]),
    "reply": (reply, f"<think>XOR</think>**Operations:** {FIGURE_1_OPS}"),
    "template": (prompt.load_template, prompt.load_template(None)),
    "curves": (read_curves, "step,train/loss\n10,0.5\n20,0.2\n"),
}


@pytest.mark.parametrize("name", PARSERS)
def test_any_input_gives_a_result_or_an_input_error(tmp_path, name):
    parse, sample = PARSERS[name]
    sample, path = sample if isinstance(sample, bytes) else sample.encode(), tmp_path / "input"
    path.write_bytes(sample)
    assert parse(path)
    tracemalloc.start()
    try:
        for data in mutations(sample, int(os.environ.get("FUZZ_CASES", 300))):
            path.write_bytes(data)
            started = time.process_time()
            with suppress(InputError):
                parse(path)
            assert time.process_time() - started < 2, data
            assert tracemalloc.get_traced_memory()[1] < 2**26, data
    finally:
        tracemalloc.stop()


def test_every_possessive_group_is_right_before_python_3_11_5():
    groups = [
        (path.name, found[1])
        for path in (ROOT / "openlm").rglob("*.py")
        for found in re.finditer(r"(.{5})\)(?:[*+?]|\{+[\d,]+\}+)\+", path.read_text())
    ]
    assert len(groups) >= 8
    assert [one for one in groups if one[1] != "|(?!)"] == []
