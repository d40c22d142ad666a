"""Draw every figure that some runs can feed, as PDF and PNG.

landscape figures runs --only training_curves --width 3.25 --no-footnote
"""

import argparse
import sys

from landscape.cli.reading import add_drawing, print_lacking, read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_drawing(parser, out="figures")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="FIGURE",
        help="a figure's name, or your own script's file; may be repeated",
    )
    parser.add_argument(
        "--width", type=float, metavar="INCHES", help="the exact width; text keeps its size"
    )
    parser.add_argument(
        "--footnote",
        action=argparse.BooleanOptionalAction,
        help="without it, its text goes into FIGURE.txt, for your caption",
    )
    parser.add_argument(
        "--missing",
        action="store_true",
        help="list the figures that lack runs, and the commands that make those",
    )


def main(arguments: argparse.Namespace) -> int:
    from landscape.report.gallery import draw_gallery

    arms, _ = read(arguments)
    gallery = draw_gallery(
        arms, arguments.only, arguments.all, width=arguments.width, footnote=arguments.footnote
    )
    if arguments.missing or arguments.only or not gallery.pictures:
        print_lacking(gallery)
    elif gallery.lacking:
        print("Other figures need other runs; --missing lists them.")
    if gallery.pictures:
        gallery.save(arguments.out)
        print(f"Drew into {arguments.out}, each as PDF and PNG:")
    for picture in gallery.pictures:
        caption = f" (its footnote is in {picture.name}.txt)" * ("txt" in picture.files)
        print(f"  {picture.name}: {picture.job.script.title}{caption}")
    for error in gallery.errors:
        print(error, file=sys.stderr)
    return int(bool(gallery.errors) or not gallery.pictures)
