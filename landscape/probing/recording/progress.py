"""Show that a long measurement is alive, and where it is."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from landscape.probing.recording.costs import Costs

_SILENT_SECONDS = 3
_SECONDS_BETWEEN_LINES = 30  # in a log, where a line cannot be overwritten


class ProgressLine(Costs):
    """One line on stderr. A thread writes it, so that it moves on during a long pass too.

    It is not rich's `Live`, which writes nothing to a log until the end, and needs ipywidgets in a
    notebook.
    """

    def __init__(self) -> None:
        super().__init__({})
        self._task, self._place, self._passes = "reading the batches", "", 0

    def begin(self, task: str) -> None:
        """Name what is being done from now on."""
        self._task, self._place, self._passes = task, "", 0

    @contextmanager
    def metric(self, name: str, is_new_row: bool) -> Iterator[None]:
        self.begin(name)
        yield

    def note_batch(self, index: int, count: int) -> None:
        """A pass has reached this batch of `count`."""
        self._passes += index == 0
        self._place = f", pass {self._passes}" + f", batch {index + 1} of {count}" * (count > 1)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Keep the line on stderr for as long as the block runs."""
        done = threading.Event()
        writer = threading.Thread(target=self._write_until, args=(done,), daemon=True)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()

    def _write_until(self, done: threading.Event) -> None:
        start, line = time.monotonic(), ""
        in_place = sys.stderr.isatty() or "ipykernel" in sys.modules
        wait: float = _SILENT_SECONDS
        while not done.wait(wait):
            elapsed = timedelta(seconds=round(time.monotonic() - start))
            line = f"landscape: {elapsed} {self._task}{self._place}".ljust(in_place * len(line))
            print(line, end="\r" if in_place else "\n", file=sys.stderr, flush=True)
            wait = 0.5 if in_place else _SECONDS_BETWEEN_LINES
        if in_place and line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
