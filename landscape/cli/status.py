"""Show every run's state, progress, last loss and error.

landscape status runs/demo --watch
"""

import argparse

from landscape.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to `parser`."""
    options.add_runs(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a list of objects")
    form.add_argument(
        "--watch",
        action="store_true",
        help="also show the time left and the latest measurements, until no run is under way",
    )


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from landscape.cli import status_views as views
    from landscape.monitoring.state import states_below

    root = arguments.runs
    states = views.watch(root) if arguments.watch else states_below(root)
    if arguments.json:
        views.print_json(states)
    elif states:
        if not arguments.watch:
            views.print_table(states, root)
        views.print_problems(states)
    else:
        from landscape.analysis import find_study  # loads SciPy, which a table of runs can spare
        from landscape.analysis.comparisons import ANY

        print(f"There are no runs in {root}. Start some with: {ANY.command(None, find_study())}")
    return 0
