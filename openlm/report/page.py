"""report.html, which holds its pictures and loads nothing, and the same pictures as files."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from openlm.files.atomic import replacing
from openlm.report import leading
from openlm.report.drawing import Plot
from openlm.report.plots import plots
from openlm.report.runs import Run, Value
from openlm.report.tables import tables

_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's text is not mathematics
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


def render_page(title: str, runs: list[Run], figures: Path, formats: Sequence[str] = ()) -> str:
    """Each plot is also written into the folder `figures`, in each of `formats`."""
    by_task = leading.by_task(runs)
    sections: dict[Value, list[dict[str, str]]] = {task: [] for task in by_task}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table has the text in full
        for task, own in by_task.items():
            for number, plot in enumerate(plots(own), 1):
                sections[task].append(_embed(plot))
                name = re.sub(r"[^A-Za-z0-9_]+", "-", f"{task}-{number}-{plot.title}")[:120]
                for suffix in formats:
                    with replacing(figures / f"{name}.{suffix}") as file:
                        plot.figure.savefig(file, format=suffix, dpi=200)
    source = files("openlm.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(
        title=title, remarks=leading.remarks(runs), tables=tables(runs), sections=sections
    )


def _embed(plot: Plot) -> dict[str, str]:
    picture = io.BytesIO()
    plot.figure.savefig(picture, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return {"title": plot.title, "caption": plot.caption, "png": encoded}
