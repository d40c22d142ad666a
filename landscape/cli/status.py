"""Show every run's state, progress, last loss and error."""

import argparse
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from landscape.cli import options
from landscape.monitoring.state import RunState, states_of
from landscape.results.find import find_results, is_expected

_COLOURS = {"finished": "green", "running": "cyan", "failed": "red", "unreadable": "red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_runs(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects")


def main(arguments: argparse.Namespace) -> int:
    root = arguments.runs
    results = find_results(root)
    states = [
        state
        for result, state in zip(results, states_of(results), strict=True)
        if is_expected(result, root) or "not a landscape result" not in (state.error or "")
    ]
    if arguments.json:
        print(json.dumps([_as_json(state) for state in states], indent=1))
    elif states:
        _print_table(states, root)
    else:
        from landscape.analysis import find_study  # loads SciPy, which a table of runs can spare
        from landscape.analysis.comparisons import ANY

        print(f"There are no runs in {root}. Start some with: {ANY.command(None, find_study())}")
    return 0


def _as_json(state: RunState) -> dict[str, Any]:
    finite = state.loss is not None and math.isfinite(state.loss)  # JSON has no NaN
    return {
        "path": str(state.path),
        "status": state.status,
        "step": state.step,
        "steps": state.steps,
        "loss": state.loss if finite else None,
        "error": state.error,
        "warnings": list(state.warnings),
    }


def _print_table(states: list[RunState], root: Path) -> None:
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("step", "loss"))
    table = Table(
        Column("run", overflow="fold"), Column("status", no_wrap=True), *numbers, box=None
    )
    for state in states:
        name = state.path.relative_to(root) if root in state.path.parents else state.path
        table.add_row(
            Text(str(name)),
            Text(state.status, _COLOURS.get(state.status, "yellow")),
            f"{state.step}/{state.steps}" if state.steps else str(state.step),
            "" if state.loss is None else f"{state.loss:.4g}",
        )
    console = Console()
    console.width = console.width if console.is_terminal else 1000  # a log keeps its lines whole
    console.print(table)
    counts = Counter(state.status for state in states)
    print(", ".join(f"{count} {status}" for status, count in counts.items()))
    for state in (state for state in states if state.error):
        print(state.error if state.status == "unreadable" else f"{state.path}: {state.error}")
    for state in states:
        for text in state.warnings:
            print(f"{state.path}: warning: {text}")
