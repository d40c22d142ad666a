"""What the commands that train print before, during and after a sweep."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from rich.console import Console

from landscape.analysis import StudyFolder
from landscape.cli import summary
from landscape.cli.display import showing_progress
from landscape.experiment.observer import Observer
from landscape.experiment.sweeps import PlannedSweep, SweepResult
from landscape.monitoring.state import ACTIVE, IDLE, RunState
from landscape.results.run import COMPLETE


def print_plan(sweep: PlannedSweep, console: Console) -> None:
    """List the sweep's runs, each with its status."""
    for run, state in zip(sweep.runs, sweep.states(), strict=True):
        status = state.status if state.path.exists() else "new"
        if state.status in IDLE and run.twin():
            status = "reusable"
        console.out(f"{status:12}{short_path(state.path)}")
    console.out(_count(len(sweep.runs)))


class SweepDisplay(Observer):
    """Shows a sweep's progress and messages on a `console`."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def starting(self, to_do: int, skipped: Sequence[RunState]) -> None:
        counts = Counter(state.status for state in skipped)
        others = "".join(f", {count} already {status}" for status, count in counts.items())
        self.note(f"This sweep holds {_count(to_do + len(skipped))}: {to_do} to do{others}.")

    def note(self, text: str, run: Path | None = None) -> None:
        self._console.out(f"{short_path(run)} {text}" if run else text)

    def warn(self, text: str, run: Path) -> None:
        print(f"{short_path(run)}: warning: {text}", file=sys.stderr)

    def watching(self, look: Callable[[], Sequence[RunState]]) -> AbstractContextManager[None]:
        return showing_progress(look, self._console)


def print_outcome(
    result: SweepResult, runs_dir: Path, study: StudyFolder, console: Console
) -> None:
    """Print the table of the sweep's arms, and what to type next."""
    states = result.states
    complete = [state.path for state in states if state.status in COMPLETE]
    summary.print_summary(complete, console, study)
    for folder in dict.fromkeys(state.path.parent for state in states):
        console.out(f"Results are in {short_path(folder)}")
    place = shlex.quote(short_path(runs_dir))
    if active := sum(state.status in ACTIVE for state in states):
        console.out(f"Another command has {_count(active)} in hand; see: landscape status {place}")
    elif len(complete) == len(states):
        command = shlex.join([short_path(runs_dir), *study.options])
        console.out(f"Draw them with: landscape figures {command} --out figures")


def print_unfinished(states: Sequence[RunState], failures: Mapping[Path, str]) -> bool:
    """List the runs that did not finish, and return whether there were any.

    `failures` also has those that a full disk left unstored.
    """
    unfinished = [state for state in states if state.status not in (*COMPLETE, *ACTIVE)]
    if not unfinished:
        return False
    lines = [f"{len(unfinished)} of {_count(len(states))} did not finish:"]
    for state in unfinished:
        status = "failed" if state.path in failures else state.status
        reach = f"at step {state.step}" if status != "unstarted" else None
        reason = failures.get(state.path) or state.error or reach
        lines.append(": ".join(filter(None, [f"  {short_path(state.path)}", status, reason])))
    statuses = {state.status for state in unfinished}
    if "failed" in statuses:
        lines.append("A failed run's traceback is in its error.txt.")
    if "unreadable" in statuses:
        lines.append("An unreadable run is left as it is; move its folder away to run it afresh.")
    if statuses != {"unreadable"}:
        lines.append("Type the same command again to resume or retry them.")
    print(*lines, sep="\n", file=sys.stderr)
    return True


def _count(runs: int) -> str:
    return f"{runs} run" if runs == 1 else f"{runs} runs"


def short_path(path: Path) -> str:
    """Relative to the working folder, if it lies in that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
