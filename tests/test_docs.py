"""The manual: its tutorial runs and prints what it shows, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from openlm.runs.finding import BUNDLED
from tests.commands.test_tune import weights_of
from tests.helpers import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
COVERING = BUNDLED / "binary_program_covering.ckpt"
SMALLER = {"200": "20", "600": "30", "60": "6", "2": "0.5"}


def shape(line):
    """Without the numbers and the spacing, which depend on the machine."""
    words = re.sub(r"-?\d[\d,.]*(e[-+]\d+)?", "N", line).replace("no higher", "higher").split()
    return " ".join(words)


def test_the_tutorial_prints_what_it_shows(openlm, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "200")
    for folder in ("examples", "openlm"):  # paths stay as typed, since the report sorts by them
        (tmp_path / folder).symlink_to(ROOT / folder)
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    steps = "".join(blocks).split("$ ")[1:]
    assert len(steps) == 9
    for step in steps:
        command, *shown = step.splitlines()
        program, *words = (SMALLER.get(word, word) for word in shlex.split(command))
        words += ["task.max_work=20"] * (words[0] == "evaluate")
        result = python(tmp_path, *words) if program == "python" else openlm(*words)
        assert result.code in (0, 10), result.err
        printed = set(map(shape, (result.out + result.err).splitlines()))
        if words[0] == "tune":  # so short a tuning may not win, and must then say so
            has_won = "holds the tuned policy" in result.out
            assert has_won != ("holds the starting policy" in result.out)
            assert has_won == (weights_of("mine.ckpt") != weights_of(COVERING)).any()
            shown = [line for line in shown if has_won or "holds the tuned policy" not in line]
        for line in shown:
            assert line == "..." or shape(line) in printed, result
    assert Path("runs/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


@pytest.mark.parametrize(
    "page", [x for x in PAGES if "```python" in x.read_text()], ids=lambda page: page.name
)
def test_the_python_of_a_page_runs_in_a_process_of_its_own(tmp_path, page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    (tmp_path / "page.py").write_text(code)
    printed = python(tmp_path, "page.py", env={"PYTHONPATH": str(ROOT / "examples")}, fresh=True)
    assert printed.ok().out.split().count("True") == code.count("# True")
