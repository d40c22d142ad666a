"""Write a small study that works as it is: a model, a metric, an experiment, a figure, a claim."""

import argparse
import shlex
import shutil
from pathlib import Path

from landscape.cli import options
from landscape.errors import InputError

_TEMPLATE = Path(__file__).parents[1] / "study_template"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    parser.add_argument("folder", type=options.path, metavar="DIR", help="made if it is not there")


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    folder = arguments.folder
    files = (f for f in _TEMPLATE.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
    targets = {file: folder / file.relative_to(_TEMPLATE) for file in sorted(files)}
    for target in targets.values():
        in_the_way = (parent for parent in target.parents if parent.is_file())
        if taken := target if target.exists() else next(in_the_way, None):
            raise InputError(f"{taken} exists, and nothing is overwritten; name another folder")
    for file, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    print(
        f"Wrote a study into {folder}. Its README.md explains each file. Try it:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  landscape run experiment=example\n"
        "  landscape report"
    )
    return 0
