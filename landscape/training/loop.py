"""The training loop. It uses `Tracker` as any other loop would."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from landscape.probing import Tracker
from landscape.results.folder import RunFolder
from landscape.training import checkpoint
from landscape.training.learner import Learner
from landscape.training.progress import Progress


@dataclass(frozen=True)
class Timetable:
    """The number of steps, and the steps between events; `None` for never."""

    steps: int
    test_every: int | None = None
    checkpoint_every: int | None = None
    snapshot_every: int | None = None


def train(
    learner: Learner,
    tracker: Tracker,
    timetable: Timetable,
    folder: RunFolder,
    should_stop: Callable[[], bool],
) -> str:
    """Train on from the tracker's step. Returns `finished`, `diverged` or `interrupted`."""
    start, end = tracker.next_step, timetable.steps
    progress = Progress(folder, start, tracker.time_shares)
    read_every = _steps_between_reads(learner.device)
    unread_losses: list[torch.Tensor] = []
    diverged = False

    for step in range(start, end + 1):
        batch = learner.batches[step]
        tracker.peek(batch)  # completes the last step's rows, so that a checkpoint can follow
        stopping = step < end and should_stop()
        saving = (
            stopping or step == end or (step > start and _due(step, timetable.checkpoint_every))
        )
        reading = step == end or _due(step, read_every)

        if unread_losses and (saving or reading):
            losses, unread_losses = torch.stack(unread_losses).tolist(), []
            progress.note(step, losses[-1], now=saving)
            diverged = diverged or not all(map(math.isfinite, losses))
        if diverged:
            if reading:
                return "diverged"
            saving = stopping = False  # where a run ends must not depend on its interruptions
        if _due(step, timetable.snapshot_every):
            checkpoint.save(folder.snapshot(step), learner, step)
        if saving:
            tracker.flush()  # first, so that no checkpoint is ever ahead of the rows
            checkpoint.save(folder.checkpoint, learner, step)
        if stopping:
            return "interrupted"
        if step == end or _due(step, timetable.test_every):
            for split in learner.dataset.held_out:
                tracker.log(split, step=step, **learner.test(split))

        if step < end:
            with tracker.step(batch):
                row = learner.update(step, batch)
                tracker.log("train", **row)
            unread_losses.append(row["loss"])
    return "finished"


def _steps_between_reads(device: torch.device) -> int:
    return 1 if device.type == "cpu" else 100  # reading a loss makes the host wait for the GPU


def _due(step: int, every: int | None) -> bool:
    return every is not None and step % every == 0
