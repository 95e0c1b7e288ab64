"""report.html, which holds its pictures and loads nothing, and the same pictures as files."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib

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


def render_page(
    title: str, runs: list[Run], formats: Sequence[str]
) -> tuple[str, dict[str, bytes]]:
    """The page, and each plot in each of `formats`, by the name of its file."""
    figures = {}
    by_task = leading.by_task(runs)
    sections: dict[Value, list[dict[str, str]]] = {task: [] for task in by_task}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table has the text in full
        for task, own in by_task.items():
            for number, plot in enumerate(plots(own), 1):
                sections[task].append(_embed(plot))
                name = re.sub(r"[^A-Za-z0-9_]+", "-", f"{task}-{number}-{plot.title}")[:120]
                for suffix in formats:
                    plot.figure.savefig(file := io.BytesIO(), format=suffix, dpi=200)
                    figures[f"{name}.{suffix}"] = file.getvalue()
    source = files("openlm.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    page = template.render(
        title=title, remarks=leading.remarks(runs), tables=tables(runs), sections=sections
    )
    return page, figures


def _embed(plot: Plot) -> dict[str, str]:
    picture = io.BytesIO()
    plot.figure.savefig(picture, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return {"title": plot.title, "caption": plot.caption, "png": encoded}
