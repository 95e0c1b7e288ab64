"""report.html: one file, with its pictures inside and no scripts."""

import base64
import io
import warnings
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib

from openlm.report.plots import Plot, plots
from openlm.report.runs import Run, group
from openlm.report.tables import summary_table

# A dollar sign in a user's text is not mathematics.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def render_page(title: str, runs: list[Run]) -> str:
    by_task = group((run for run in runs if run.headline), lambda run: run.settings.get("task"))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table has the text in full
        sections = {task: list(map(_embed, plots(own))) for task, own in by_task.items()}
    header, rows = summary_table(runs)
    source = files("openlm.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(title=title, header=header, rows=rows, sections=sections)


def _embed(plot: Plot) -> dict[str, str]:
    picture = io.BytesIO()
    plot.figure.savefig(picture, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return {"title": plot.title, "caption": plot.caption, "png": encoded}
