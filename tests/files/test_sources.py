"""Every reader takes the same encodings, compressions, archives and pipes, by content."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from openlm import InputError
from openlm.files import sources
from tests.helpers import FIGURE_1, FIGURE_1_OPS, read_json, read_lines, write_lines

CNF = "p cnf 3 2\n1 -2 0\n2 3 0\n"
SAMPLES = {
    "openxor": '{"id":"a","bits":"0111101","target":1,"checkpoints":[[4,1]]}\n',
    "sat": CNF,
    "coloring": "p edge 3 2\ne 1 2\ne 2 3\n",
    "maxcut": "3 2\n1 2 1\n2 3 1\n",
    "shortest_path": "p sp 3 2\na 1 2 4\na 2 3 5\n",
}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


WRAPPINGS = [
    lambda text: text.encode("utf-16"),
    lambda text: text.encode("utf-16-le"),
    lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    lambda text: gzip.compress(text.encode()),
    lambda text: bz2.compress(text.encode("utf-16")),
    lambda text: lzma.compress(text.encode(), lzma.FORMAT_ALONE),
    lambda text: zipped({"in/data.txt": text}),
    lambda text: tarred({"./in/data.txt": text}),
]


def without_ids(result):
    assert result.code in (0, 10), result.err
    return result.out if result.code else [line | {"id": 0} for line in result.lines]


@pytest.mark.parametrize("task", SAMPLES)
def test_the_content_decides_and_not_the_name(openlm, monkeypatch, task):
    Path("data.txt").write_text(SAMPLES[task])
    expected = without_ids(openlm("solve", "data.txt"))
    for wrap in WRAPPINGS:
        Path("data.txt").write_bytes(wrap(SAMPLES[task]))
        assert without_ids(openlm("solve", "data.txt")) == expected
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(WRAPPINGS[3](SAMPLES[task]))))
    assert without_ids(openlm("solve", "-")) == expected
    reader, writer = os.pipe()
    os.write(writer, SAMPLES[task].encode())
    os.close(writer)
    assert without_ids(openlm("solve", f"/dev/fd/{reader}")) == expected
    os.close(reader)


def test_answers_and_instances_to_verify_are_opened_the_same_way(openlm):
    write_lines("in", FIGURE_1)
    write_lines("out", {"ops": FIGURE_1_OPS})
    for name in ("in", "out"):
        Path(name).write_bytes(WRAPPINGS[4](Path(name).read_text()))
    openlm("verify", "in", "out").ok()


@pytest.mark.parametrize("text", ["c---\n" + CNF, "c twice\np cnf 3 2\n" + CNF])
def test_a_formula_as_found_is_solved(openlm, text):
    Path("formula.txt").write_text(text)
    assert openlm("solve", "formula.txt").code == 10


def test_what_pandas_writes_is_solved(openlm):
    changes = [{"id": 0.0}, {"word_bits": None}, {"checkpoints": {"4": 1.0, "1": None}}]
    write_lines("pandas.jsonl", *(FIGURE_1 | {"id": n} | one for n, one in enumerate(changes)))
    assert [line["id"] for line in openlm("solve", "pandas.jsonl").ok().lines] == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"p max 3 2\n", "'p max'"),
        (b'id,bits,target,checkpoints\na,0111101,1,"[[4,1]]"\n', "CSV"),
        (b"7z\xbc\xaf\x27\x1c\0\4\0\0\0\0", "binary data"),
        (b"%PDF-1.4\n", "a PDF"),
    ],
)
def test_another_format_is_refused_by_its_name(openlm, content, name):
    Path("file").write_bytes(content)
    openlm("solve", "file").refused(name)
    openlm("evaluate", "solver=exact", "data.test_path=file").refused(name)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_is_a_folder_whose_ids_stay_distinct(openlm, pack):
    for task, suffix, solver in (("sat", "cnf", "walksat"), ("openxor", "jsonl", "exact")):
        Path("set").write_bytes(pack({f"{x}/one.{suffix}": SAMPLES[task] for x in ("a", "b/c")}))
        own = f"task={task}", f"solver={solver}", f"hydra.run.dir={task}"
        openlm("evaluate", *own, "data.test_path=set", "logger=csv").ok()
        assert len({line["id"] for line in read_lines(f"{task}/predictions.jsonl")}) == 2


def test_a_folder_skips_nothing_in_silence(openlm):
    Path("set/inner").mkdir(parents=True)
    for name, text in (("a.cnf", CNF), ("b.txt", CNF), ("notes.md", "Some formulas.")):
        Path("set", name).write_text(text)
    own = "task=sat", "solver=walksat", "data.test_path=set", "logger=csv", "hydra.run.dir=e"
    assert "does not read: inner/, notes.md" in openlm("evaluate", *own).ok().err
    assert read_json("e/metrics.json")["test/instances"] == 2


def test_limits_hold_after_decompression(openlm, monkeypatch):
    monkeypatch.setattr(sources, "MOST_HELD", 2**21)
    Path("long").write_bytes(gzip.compress(b"p cnf 1 1\n" + b" " * 2**22))
    openlm("solve", "long").refused("characters must be read at once")
    monkeypatch.setattr(sources, "MOST_BYTES", 2**20)
    Path("large").write_bytes(gzip.compress(b"p cnf 1 1\n" + b"c\n" * 2**20))
    openlm("solve", "large").refused("decompresses to more than")


def test_a_line_past_the_limit_is_refused_without_being_held(tmp_path):
    (tmp_path / "long.gz").write_bytes(gzip.compress(b"1 " * 2**19) * 320)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="must be read at once"):
            sources.read_text(tmp_path / "long.gz")
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_short_tables_of_names_are_decoded_as_they_were_saved(tmp_path, encoding):
    rng = random.Random(0)
    names = ["a", "b", "René", "Renè", "São Paulo", "Ærø", "€5", "x[2]", "É", "ß", "7", "ü"]
    for _ in range(100):
        rows = (rng.choice(", ;\t").join(rng.sample(names, 2)) for _ in range(rng.randint(2, 5)))
        text = "\n".join(rows)
        (tmp_path / "names.gz").write_bytes(text.encode(encoding))  # the suffix is not believed
        assert sources.read_text(tmp_path / "names.gz") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [2**16 - 1, 2**20 - 1, 2**20 + 5])
def test_the_first_accent_may_come_late(tmp_path, encoding, before):
    text = "a" * before + "é\nè"
    (tmp_path / "late").write_bytes(text.encode(encoding))
    assert sources.read_text(tmp_path / "late") == text
