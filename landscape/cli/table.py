"""Print one row per arm, with means and 95% intervals over seeds.

landscape table runs --format latex > table.tex
"""

import argparse
import sys

from landscape.analysis import find_study
from landscape.analysis.loading import load_arms
from landscape.analysis.run_warnings import warnings_of
from landscape.analysis.summary import summarise
from landscape.cli import options
from landscape.errors import InputError
from landscape.report.arm_table import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_runs(parser)
    options.add_study(parser)
    parser.add_argument("--format", choices=FORMATS, default="markdown", help="default: markdown")
    parser.add_argument(
        "--all",
        action="store_true",
        help="every number of the built-in metrics, not only the first",
    )


def main(arguments: argparse.Namespace) -> int:
    arms, problems = load_arms(arguments.runs, find_study(arguments.study))
    unfinished = [f"{r.path} is unfinished ({r.status})" for arm in arms for r in arm.unfinished]
    summaries = summarise(arms, every_field=arguments.all)
    left_out = [f"Left out: {line}" for line in (*problems, *unfinished)]
    notes = [note for summary in summaries for note in summary.notes]
    for line in (*left_out, *warnings_of(arms), *notes):
        print(line, file=sys.stderr)
    if not summaries:
        raise InputError(f"no run in {arguments.runs} has finished")
    print(FORMATS[arguments.format](summaries), end="")
    return 0
