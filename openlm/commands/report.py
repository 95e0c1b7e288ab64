"""`openlm report`: a table, results.csv and report.html for a folder of runs."""

from argparse import Namespace

from openlm.files.atomic import write_text
from openlm.report.page import render_page
from openlm.report.runs import load_runs
from openlm.report.tables import results_csv, summary_table
from openlm.runs.console import notices, print_table


def main(args: Namespace) -> int:
    runs = load_runs(args.folder)
    print_table(*summary_table(runs))
    table, page = args.folder / "results.csv", args.folder / "report.html"
    write_text(table, results_csv(runs))
    write_text(page, render_page(args.folder.resolve().name, runs))
    notices.print(f"Wrote {table} and {page}", soft_wrap=True)
    return 0
