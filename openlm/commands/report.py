"""`openlm report`: tables, CSV files and report.html for a folder of runs."""

from argparse import Namespace

from openlm.report.baseline import mark_baseline
from openlm.report.files import write_report
from openlm.report.leading import remarks
from openlm.report.runs import load_runs
from openlm.report.tables import tables
from openlm.runs.console import notices, print_line, print_table


def main(args: Namespace) -> int:
    runs = load_runs(args.folder)
    if args.baseline is not None:
        mark_baseline(runs, args.baseline, args.folder)
    output = args.output or args.folder
    write_report(args.folder.resolve().name, runs, output, args.figures)
    for remark in remarks(runs):
        print_line(remark)
    for number, table in enumerate(tables(runs)):
        print_table(table.header, table.rows, table.title if number else None)
    figures = ", and the plots in figures/" if args.figures else ""
    notices.print(
        f"Wrote {output / 'report.html'}, results.csv and summary.csv{figures}", soft_wrap=True
    )
    return 0
