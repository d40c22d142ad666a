"""Print one row per arm, with means and 95% intervals over seeds.

landscape table runs --format booktabs --bold --column 'test acc.=Accuracy' > table.tex
"""

import argparse
import sys

from landscape.cli.reading import add_folders
from landscape.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders(parser)
    parser.add_argument(
        "--format",
        choices=("markdown", "csv", "latex", "booktabs"),
        default="markdown",
        help="default: markdown. latex needs no package, and booktabs needs that one",
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="every number of the built-in metrics, not only the first",
    )
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME[=HEADING]",
        help="show only these, in this order; repeat it. A heading may hold $mathematics$",
    )
    parser.add_argument(
        "--bold", action="store_true", help="set the lowest loss and the highest accuracy in bold"
    )
    for end in ("lowest", "highest"):
        parser.add_argument(
            f"--{end}",
            action="append",
            default=[],
            metavar="NAME",
            help=f"--bold, and this column's {end} value too; may be repeated",
        )


def main(arguments: argparse.Namespace) -> int:
    from landscape.analysis import find_study
    from landscape.analysis.loading import load_arms
    from landscape.analysis.run_warnings import warnings_of
    from landscape.analysis.summary import column_names, summarise
    from landscape.report.arm_table import FORMATS
    from landscape.report.table_style import LOSS_AND_ACCURACY, table_style

    if arguments.format == "csv" and (arguments.bold or arguments.lowest or arguments.highest):
        raise InputError("CSV has no bold; choose another --format")
    arms, problems = load_arms(arguments.runs, find_study(arguments.study))
    unfinished = [f"{r.path} is unfinished ({r.status})" for arm in arms for r in arm.unfinished]
    for line in (*(f"Left out: {line}" for line in (*problems, *unfinished)), *warnings_of(arms)):
        print(line, file=sys.stderr)
    if not any(arm.runs for arm in arms):
        raise InputError(f"no run in {', '.join(map(str, arguments.runs))} has finished")
    style = table_style(
        column_names(arms), arguments.column, arguments.bold, arguments.lowest, arguments.highest
    )
    summaries = summarise(arms, every_field=arguments.all, columns=style.numbers)
    shown = {name for summary in summaries for name in summary.columns}
    if absent := [name for name in style.numbers or () if name not in shown]:
        raise InputError(f"no arm has {absent[0]!r} in all of its runs")
    if hidden := style.best.keys() - shown - LOSS_AND_ACCURACY.keys():
        raise InputError(f"{min(hidden)!r} is not shown; add it with --column")
    for note in (note for summary in summaries for note in summary.notes):
        print(note, file=sys.stderr)
    print(FORMATS[arguments.format](summaries, style), end="")
    return 0
