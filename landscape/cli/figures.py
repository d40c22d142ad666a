"""Draw every figure that some runs can feed, as PDF and PNG."""

import argparse
import sys

from landscape.analysis import Arm, find_study
from landscape.analysis.loading import load_arms
from landscape.cli import options
from landscape.errors import InputError
from landscape.report.gallery import Gallery, draw_gallery


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, out="figures")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="FIGURE",
        help="a figure's name, or your own script's file; may be repeated",
    )


def add_shared_arguments(parser: argparse.ArgumentParser, out: str) -> None:
    options.add_runs(parser)
    options.add_study(parser)
    parser.add_argument(
        "--out", default=out, type=options.path, metavar="DIR", help=f"default: {out}"
    )
    parser.add_argument(
        "--all",
        action="store_true",
        help="draw the general figures also for an experiment that has figures of its own",
    )


def main(arguments: argparse.Namespace) -> int:
    arms, _ = read(arguments)
    gallery = draw_gallery(arms, arguments.only, arguments.all)
    if gallery.pictures:
        gallery.save(arguments.out)
        print(f"Drew into {arguments.out}, each as PDF and PNG:")
    for picture in gallery.pictures:
        print(f"  {picture.name}: {picture.job.script.title}")
    print_gaps(gallery)
    return int(bool(gallery.errors) or not gallery.pictures)


def read(arguments: argparse.Namespace) -> tuple[list[Arm], list[str]]:
    """The arms, having named every file that is damaged or unfinished."""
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


def stored_warnings(arms: list[Arm]) -> list[str]:
    runs = (run for arm in arms for run in (*arm.runs, *arm.unfinished))
    return [f"{run.path}: warning: {text}" for run in runs for text in run.warnings]


def print_gaps(gallery: Gallery) -> None:
    if gallery.lacking:
        print("Other figures need runs that these commands make:")
    for command, names in gallery.lacking.items():
        print(f"  {command}\n    {', '.join(dict.fromkeys(names))}")
    for error in gallery.errors:
        print(error, file=sys.stderr)
