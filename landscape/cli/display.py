"""Show a sweep's progress, read from its run folders, so that it works under every launcher."""

import os
import re
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from landscape.monitoring.state import RunState
from landscape.results.run import COMPLETE

_SECONDS_BETWEEN_LOG_LINES = 15
_SECONDS_BETWEEN_REFRESHES = 0.5
_REST_PER_CPU_SECOND = 50  # looking at hundreds of folders must not take a core from the runs


@contextmanager
def showing_progress(look: Callable[[], Sequence[RunState]], console: Console) -> Iterator[None]:
    """Bars on a terminal and plain lines elsewhere, for as long as the block runs."""
    view = _Bars(console) if console.is_terminal else Lines(console)
    done = threading.Event()
    forecast: set[Path] = set()

    def refresh() -> None:
        with suppress(OSError):  # such as a terminal that has been closed
            view.show(states := look())
            for state in states:
                if state.time_shares and state.path not in forecast:
                    forecast.add(state.path)
                    console.out(_forecast(state, short_names(states)[state.path]), highlight=False)

    def keep_refreshing() -> None:
        rest = 0.0
        while not done.wait(max(_SECONDS_BETWEEN_REFRESHES, rest)):
            start = time.thread_time()
            refresh()
            rest = rest_after(time.thread_time() - start)

    thread = threading.Thread(target=keep_refreshing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        refresh()
        with suppress(OSError):
            view.close()


def rest_after(cpu_seconds: float) -> float:
    """How long to wait after a look at the runs that took this long."""
    return min(_REST_PER_CPU_SECOND * cpu_seconds, _SECONDS_BETWEEN_LOG_LINES)


def short_names(states: Sequence[RunState]) -> dict[Path, str]:
    """Each run's path below what all share, without its hash unless only that tells it apart."""
    paths = {state.path: state.path.absolute() for state in states}
    shared = os.path.commonpath([path.parent for path in paths.values()]) if paths else ""
    whole = {given: str(path.relative_to(shared)) for given, path in paths.items()}
    short = {path: re.sub(r"(-seed\d+)-[0-9a-f]+$", r"\1", name) for path, name in whole.items()}
    counts = Counter(short.values())
    return {path: name if counts[name] == 1 else whole[path] for path, name in short.items()}


def describe(state: RunState) -> str:
    """The run's step, loss and time left, as far as they are known."""
    parts = [f"step {state.step:,}/{state.steps:,}" if state.steps else f"step {state.step:,}"]
    if state.loss is not None:
        parts.append(f"loss {state.loss:.4g}")
    if state.seconds_left is not None:
        parts.append(f"{_clock(state.seconds_left)} left")
    return ", ".join(parts)


def _forecast(state: RunState, name: str) -> str:
    shares = dict(state.time_shares)
    parts = ", ".join(f"{metric} {share:.0%}" for metric, share in shares.items())
    return f"{name}: metrics will take {sum(shares.values()):.0%} of its time ({parts})"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Lines:
    """For a log: a line when a run's status changes, and now and then while it is running.

    Args:
        assumed: The status of a run that has not been seen yet, which gets no line.
    """

    def __init__(self, console: Console, assumed: str | None = "queued") -> None:
        self._console, self._assumed = console, assumed
        self._last: dict[Path, tuple[str | None, float]] = {}

    def show(
        self, states: Sequence[RunState], more: Callable[[RunState], Sequence[str]] = lambda _: ()
    ) -> None:
        """`more` gives further facts about a run, for the end of its line."""
        names, now = short_names(states), time.monotonic()
        for state in states:
            status, when = self._last.get(state.path, (self._assumed, now))
            overdue = status == "running" and now - when >= _SECONDS_BETWEEN_LOG_LINES
            if state.status != status or overdue:
                self._last[state.path] = (state.status, now)
                facts = ", ".join([state.status, describe(state), *more(state)])
                line = f"{time.strftime('%X')} {names[state.path]}: {facts}"
                self._console.out(line, highlight=False)

    def close(self) -> None:
        """A log needs no ending."""


class _ProgressWithMargin(Progress):
    """Leaves room for the ^C that a terminal echoes, which would wrap a full line."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield Constrain(self.make_tasks_table(self.tasks), shutil.get_terminal_size().columns - 4)


class _Bars:
    """One bar for the sweep, and one for each run that is running."""

    _MOST_BARS = 16

    def __init__(self, console: Console) -> None:
        name, detail = (
            TextColumn(text, markup=False)
            for text in ("{task.description}", "{task.fields[detail]}")
        )
        self._bars = _ProgressWithMargin(
            name, BarColumn(), detail, console=console, auto_refresh=False
        )
        self._whole = self._bars.add_task("sweep", total=None, detail="starting")
        self._runs: dict[Path, TaskID] = {}
        self._origin: tuple[float, int] | None = None
        self._bars.start()

    def show(self, states: Sequence[RunState]) -> None:
        running = {s.path: s for s in states if s.status == "running"}
        for path in self._runs.keys() - running.keys():
            self._bars.remove_task(self._runs.pop(path))
        for path, state in list(running.items())[: self._MOST_BARS]:
            if path not in self._runs:
                self._runs[path] = self._bars.add_task(short_names(states)[path], detail="")
            self._bars.update(
                self._runs[path], completed=state.step, total=state.steps, detail=describe(state)
            )
        self._show_whole(states, started=bool(running))
        self._bars.refresh()

    def _show_whole(self, states: Sequence[RunState], started: bool) -> None:
        ended = {s.path for s in states if s.status in (*COMPLETE, "failed")}
        total = sum(s.steps or 0 for s in states)
        done = sum((s.steps or 0) if s.path in ended else s.step for s in states)
        detail = f"{len(ended)} of {len(states)} runs"
        if failed := sum(s.status == "failed" for s in states):
            detail += f", {failed} failed"
        if self._origin is None and started:
            self._origin = (time.monotonic(), done)
        elif self._origin and total > done > self._origin[1]:
            pace = (time.monotonic() - self._origin[0]) / (done - self._origin[1])
            detail += f", {_clock((total - done) * pace)} left"
        self._bars.update(self._whole, completed=done, total=total, detail=detail)

    def close(self) -> None:
        self._bars.stop()
