"""The state of a run, told quickly from its folder."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from landscape.monitoring.queue import SlurmAnswers, Sweep, ask_slurm, queued_among
from landscape.results import hdf5, segments
from landscape.results.files import is_locked
from landscape.results.find import find_results, is_expected
from landscape.results.folder import RunFolder, check_place, read_note
from landscape.results.run import COMPLETE, read_header, read_run

ACTIVE = ("queued", "running")
IDLE = ("unstarted", "interrupted", "failed")
"""Of the runs that a sweep may take on."""


@dataclass(frozen=True)
class RunState:
    """How far a run is, and whether anything is working on it."""

    path: Path
    status: str
    """`unstarted`, `queued`, `running`, `interrupted`, `finished`, `diverged`, `failed` or
    `unreadable`."""
    step: int = 0
    """How many steps are done."""
    steps: int | None = None
    loss: float | None = None
    error: str | None = None
    seconds_per_step: float | None = None
    warnings: tuple[str, ...] = ()
    time_shares: tuple[tuple[str, float], ...] = ()
    """The share of the run's time that each metric will take."""

    @property
    def seconds_left(self) -> float | None:
        """At its pace so far, if it is running."""
        if self.status != "running" or not (self.seconds_per_step and self.steps):
            return None
        return (self.steps - self.step) * self.seconds_per_step


def states_of(
    results: Iterable[Path], queued: Mapping[RunFolder, str | None] | None = None
) -> list[RunState]:
    """One state for each result file. Without `queued`, Slurm is asked once."""
    results = list(results)
    # Queue, lock, files: the order that a run passes through, so that none is missed on its way.
    if queued is None:
        queued = queued_among(filter(None, map(_folder_managing, results)))
    return [_state_of(result, queued) for result in results]


def states_below(
    root: Path, ask: Callable[[Collection[Sweep]], SlurmAnswers] = ask_slurm
) -> list[RunState]:
    """The state of each result at or below `root`. `ask` stands for Slurm."""
    results = find_results(root)
    states = states_of(results, queued_among(filter(None, map(_folder_managing, results)), ask))
    return [
        state
        for result, state in zip(results, states, strict=True)
        if is_expected(result, root) or "not a landscape result" not in (state.error or "")
    ]


def _state_of(result: Path, queued: Mapping[RunFolder, str | None]) -> RunState:
    folder = _folder_managing(result)
    named_by_folder = result == RunFolder(result.parent).result
    state = RunState(result.parent if named_by_folder else result, "unstarted")
    try:
        running = is_locked(result)
        with suppress(FileNotFoundError):  # not begun, or deleted just now
            if segments.is_merged(result):
                state = _ended(result, state)
            else:
                state = _in_progress(folder, state) if folder else _in_own_loop(result, state)
        failure = folder.failure() if folder else None
    except (hdf5.ResultError, OSError) as error:
        return replace(state, status="unreadable", error=str(error))
    if state.status in COMPLETE:
        return state
    if running:
        return replace(state, status="running", error=None)
    if failure:
        return replace(state, status="failed", error=failure)
    if folder and folder in queued:
        return replace(state, status="queued", error=queued[folder])
    return state


def _folder_managing(result: Path) -> RunFolder | None:
    """`None` for the result of a user's own loop."""
    folder = RunFolder(result.parent)
    with suppress(PermissionError):
        if result == folder.result and folder.job.exists():
            return folder
    return None


def _ended(result: Path, state: RunState) -> RunState:
    with hdf5.opened(result) as file:
        header = hdf5.read_header(file)
        step, loss = hdf5.read_reach(file)
    check_place(result, header.provenance)
    error = header.error.partition("\n")[0] if header.error else None
    steps = _planned_steps(header.config)
    return replace(
        state,
        status=header.status,
        step=step,
        steps=steps,
        loss=loss,
        error=error,
        warnings=header.warnings,
    )


def _in_progress(folder: RunFolder, state: RunState) -> RunState:
    progress = read_note(folder.progress)
    header = None
    with suppress(FileNotFoundError, hdf5.ResultError):  # its writer may be merging
        header = read_header(folder.result)
    if header:
        check_place(folder.result, header.provenance)
        state = replace(state, warnings=header.warnings)
    if segments.sources_of(folder.result):
        state = replace(state, status="interrupted")
    return replace(
        state,
        step=progress.get("step", 0),
        steps=_planned_steps(read_note(folder.job).get("config", {})),
        loss=progress.get("loss"),
        seconds_per_step=progress.get("seconds_per_step"),
        time_shares=tuple(progress.get("shares", {}).items()),
    )


def _in_own_loop(result: Path, state: RunState) -> RunState:
    run = read_run(result)
    step = max((int(table.step[-1]) + 1 for table in run.values()), default=0)
    losses = run["train"].get("loss") if "train" in run else None
    loss = float(losses[-1]) if losses is not None and losses.ndim == 1 else None
    return replace(
        state,
        status=run.status,
        step=step,
        steps=_planned_steps(run.config),
        loss=loss,
        warnings=run.warnings,
    )


def _planned_steps(config: Mapping[str, Any]) -> int | None:
    train = config.get("train")
    steps = train.get("steps") if isinstance(train, dict) else None
    return steps if isinstance(steps, int) else None
