"""Repeat a run's rows as TensorBoard's event files. The result file stays the record."""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from landscape.errors import InputError
from landscape.probing import Row
from landscape.probing.recording.feed import Feed
from landscape.results import segments
from landscape.results.folder import RunFolder

_FLUSH_SECONDS = 5


def require_tensorboard() -> None:
    """Refuse a sweep that could not write its event files."""
    if not find_spec("tensorboard"):
        raise InputError("tensorboard=true needs that package: pip install tensorboard")


@contextmanager
def tensorboard_log(folder: RunFolder, start: float) -> Iterator[Callable[[Row], None]]:
    """A tracker's `on_row`, for a run that goes on from the step `start`.

    The log is begun afresh from the stored rows. So it has no gap and no step twice, however the
    run was interrupted, and whether or not it was logged until then.
    """
    from torch.utils.tensorboard import SummaryWriter

    shutil.rmtree(folder.tensorboard, ignore_errors=True)
    writer = SummaryWriter(str(folder.tensorboard), max_queue=1000, flush_secs=_FLUSH_SECONDS)

    def log(row: Row) -> None:
        for tag, value in row.scalars().items():
            writer.add_scalar(tag, value, row.step)

    try:
        feed = Feed(log)
        for piece in segments.pieces(segments.sources_of(folder.result, until=start)):
            for group, table in piece.items():
                for index in range(len(table.step)):
                    feed.add(group, table.select(slice(index, index + 1)))
                feed.send()
        yield log
    finally:
        with suppress(OSError):  # no run should fail for the sake of a display
            writer.close()
            for file in folder.tensorboard.glob("events.*"):
                file.touch()  # as new as the merged result, for `is_behind`


def is_behind(folder: RunFolder) -> bool:
    """Whether an ended run has no log, or has got rows since it was logged."""
    written = (file.stat().st_mtime_ns for file in folder.tensorboard.glob("events.*"))
    return max(written, default=0) < folder.result.stat().st_mtime_ns


def log_ended_run(folder: RunFolder) -> None:
    """Write the event files of a run that has ended."""
    with tensorboard_log(folder, math.inf):
        pass
