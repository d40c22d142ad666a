"""What `figures`, `report` and `table` share. Nothing slow is imported until runs are read."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from landscape.cli import options
from landscape.errors import InputError

if TYPE_CHECKING:
    from landscape.analysis import Arm
    from landscape.report.gallery import Gallery


def add_folders(parser: argparse.ArgumentParser) -> None:
    """Add RUNS, one folder or several, and `--study`."""
    parser.add_argument(
        "runs",
        nargs="*",
        default=[Path("runs")],
        type=options.path,
        metavar="RUNS",
        help="one or more folders or result files; default: runs",
    )
    options.add_study(parser)


def add_drawing(parser: argparse.ArgumentParser, out: str) -> None:
    """Add the arguments of a command that draws figures, by default into `out`."""
    add_folders(parser)
    parser.add_argument(
        "--out", default=out, type=options.path, metavar="DIR", help=f"default: {out}"
    )
    parser.add_argument(
        "--all", action="store_true", help="also draw the general figures that others replace"
    )


def read(arguments: argparse.Namespace) -> tuple[list["Arm"], list[str]]:
    """The arms to draw and the problems met, having named each damaged or unfinished file."""
    from landscape.analysis import find_study
    from landscape.analysis.loading import load_arms

    if arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"--out {arguments.out} is a file; name a folder")
    arms, problems = load_arms(arguments.runs, find_study(arguments.study))
    for problem in problems:
        print(f"Left out: {problem}", file=sys.stderr)
    if unfinished := [run for arm in arms for run in arm.unfinished]:
        print("Unfinished, and so marked, and left out of every mean and verdict:")
        print("\n".join(f"  {run.path} ({run.status})" for run in unfinished))
    for line in stored_warnings(arms):
        print(line, file=sys.stderr)
    return arms, problems


def stored_warnings(arms: list["Arm"]) -> list[str]:
    """A line for each warning in each of the arms' files."""
    runs = (run for arm in arms for run in (*arm.runs, *arm.unfinished))
    return [f"{run.path}: warning: {text}" for run in runs for text in run.warnings]


def print_lacking(gallery: "Gallery") -> None:
    """Print the figures that lack runs, under the commands that make those."""
    if gallery.lacking:
        print("Other figures need runs that these commands make:")
    for command, names in gallery.lacking.items():
        print(f"  {command}\n    {', '.join(dict.fromkeys(names))}")
