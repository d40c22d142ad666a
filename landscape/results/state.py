"""The state of a run, told quickly from its folder."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from landscape.results import hdf5, segments
from landscape.results.files import is_locked
from landscape.results.folder import RunFolder, read_note
from landscape.results.queue import Queue
from landscape.results.run import COMPLETE, open_run

ACTIVE = ("queued", "running")


@dataclass(frozen=True)
class RunState:
    path: Path
    status: str
    """`queued`, `running`, `interrupted`, `finished`, `diverged`, `failed` or `unreadable`."""
    step: int = 0
    """How many steps are done."""
    steps: int | None = None
    loss: float | None = None
    error: str | None = None
    seconds_per_step: float | None = None


def states_of(results: Iterable[Path]) -> list[RunState]:
    queue = Queue()
    return [state_of(result, queue) for result in results]


def state_of(result: Path, queue: Queue) -> RunState:
    folder = RunFolder(result.parent)
    managed = result == folder.result and folder.job.exists()
    # In the order that a run passes through, so that one which moves on meanwhile is not missed.
    queued = managed and queue.holds(folder)
    running = is_locked(result)
    state = RunState(folder.path if result == folder.result else result, "interrupted")
    try:
        if _is_merged(result):
            state = _ended(result, state)
        elif managed:
            state = _in_progress(folder, state)
        else:
            state = _in_own_loop(result, state)
    except hdf5.ResultError as error:
        return replace(state, status="unreadable", error=str(error))
    if state.status in COMPLETE:
        return state
    if running:
        return replace(state, status="running", error=None)
    if managed and folder.traceback.exists():
        lines = folder.traceback.read_text().strip().splitlines()
        return replace(state, status="failed", error=lines[0] if lines else state.error)
    return replace(state, status="queued", error=None) if queued else state


def has_ended_well(result: Path) -> bool:
    """Whether the run has finished or diverged, so that there is nothing left to do."""
    if not _is_merged(result):
        return False
    with hdf5.opened(result) as file:
        return hdf5.read_header(file).status in COMPLETE


def _is_merged(result: Path) -> bool:
    return not segments.folder_of(result).exists() and result.exists()


def _ended(result: Path, state: RunState) -> RunState:
    with hdf5.opened(result) as file:
        header = hdf5.read_header(file)
        groups = [file["train"]] if "train" in file else list(file.values())
        step = max((int(group["step"][-1]) + 1 for group in groups), default=0)
        losses = file.get("train/loss")
        loss = float(losses[-1]) if losses is not None and losses.ndim == 1 else None
    train = header.config.get("train")
    steps = train.get("steps") if isinstance(train, dict) else None
    error = header.error.splitlines()[0] if header.error else None
    return replace(state, status=header.status, step=step, steps=steps, loss=loss, error=error)


def _in_progress(folder: RunFolder, state: RunState) -> RunState:
    progress = read_note(folder.progress)
    return replace(
        state,
        step=progress.get("step", 0),
        steps=read_note(folder.job).get("config", {}).get("train", {}).get("steps"),
        loss=progress.get("loss"),
        seconds_per_step=progress.get("seconds_per_step"),
    )


def _in_own_loop(result: Path, state: RunState) -> RunState:
    try:
        run = open_run(result)
    except FileNotFoundError:
        return state
    step = max((int(table.step[-1]) + 1 for table in run.values()), default=0)
    losses = run["train"].get("loss") if "train" in run else None
    loss = float(losses[-1]) if losses is not None and losses.ndim == 1 else None
    return replace(state, step=step, loss=loss)
