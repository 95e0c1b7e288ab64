"""`openlm report`: tables, CSV files and report.html for a folder of runs."""

from argparse import Namespace

from openlm.files.atomic import write_text
from openlm.report.leading import remarks
from openlm.report.page import render_page
from openlm.report.runs import load_runs
from openlm.report.tables import results_csv, summary_csv, tables
from openlm.runs.console import notices, print_line, print_table


def main(args: Namespace) -> int:
    folder = args.folder
    runs = load_runs(args.folder)
    for remark in remarks(runs):
        print_line(remark)
    for number, table in enumerate(tables(runs)):
        print_table(table.header, table.rows, table.title if number else None)
    write_text(folder / "results.csv", results_csv(runs))
    write_text(folder / "summary.csv", summary_csv(runs))
    write_text(
        folder / "report.html",
        render_page(folder.resolve().name, runs, folder / "figures", args.figures),
    )
    figures = ", and the plots in figures/" if args.figures else ""
    notices.print(
        f"Wrote {folder / 'report.html'}, results.csv and summary.csv{figures}", soft_wrap=True
    )
    return 0
