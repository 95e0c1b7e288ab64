"""Writing a report's files, in place of an earlier report's and of nothing else."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from openlm.core.atomic import replacing, write_json
from openlm.report.page import render_page
from openlm.report.runs import Run
from openlm.report.tables import results_csv, summary_csv
from openlm.runs import outputs
from openlm.runs.folder import read_json

_WRITTEN = ".report.json"  # the hash of each file that a report has written


def write_report(title: str, runs: list[Run], folder: Path, formats: Sequence[str]) -> None:
    """Each plot is also written into figures/, in each of `formats`."""
    written = read_json(folder / _WRITTEN) or _of_report_without_hashes(folder)

    def check(names: Sequence[str]) -> None:
        def is_ours(path: Path) -> bool:
            return written.get(path.relative_to(folder).as_posix()) == _hash(path.read_bytes())

        advice = "move it, or name another folder for the report with -o"
        outputs.check_unnamed([folder / name for name in names], (), is_ours, advice)

    check(["results.csv", "summary.csv", "report.html"])
    page, figures = render_page(title, runs, formats)
    texts = {
        "results.csv": results_csv(runs),
        "summary.csv": summary_csv(runs),
        "report.html": page,
    }
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    files |= {f"figures/{name}": content for name, content in figures.items()}
    check(list(files))
    try:
        for name, content in files.items():
            with replacing(folder / name) as file:
                file.write(content)
            written[name] = _hash(content)
    finally:
        write_json(folder / _WRITTEN, written)


def _of_report_without_hashes(folder: Path) -> dict[str, str]:
    """Such a report wrote its page last, so the files that are no newer are its own."""
    page = folder / "report.html"
    if not (page.is_file() and b"<title>OpenLM report: " in page.read_bytes()):
        return {}
    files = [page, folder / "results.csv", folder / "summary.csv", *folder.glob("figures/*")]
    own = (x for x in files if x.is_file() and x.stat().st_mtime <= page.stat().st_mtime + 2)
    return {x.relative_to(folder).as_posix(): _hash(x.read_bytes()) for x in own}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
