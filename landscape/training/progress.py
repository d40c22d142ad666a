"""Tell whoever is watching how far a run has come."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from landscape.results.folder import RunFolder, write_note

_SECONDS_BETWEEN_NOTES = 0.5


class Progress:
    """The writer of a run's `progress.json`.

    Args:
        start: The step at which this attempt began.
        shares: Gives the share of the time that each metric will take.
    """

    def __init__(
        self, folder: RunFolder, start: int, shares: Callable[[], Mapping[str, float]] = dict
    ) -> None:
        self._folder, self._start, self._shares = folder, start, shares
        self._started_at = self._noted_at = time.monotonic()

    def note(self, step: int, loss: float, *, now: bool = False) -> None:
        """Record that so many steps are done: twice a second at most, unless `now`."""
        moment = time.monotonic()
        if now or moment - self._noted_at >= _SECONDS_BETWEEN_NOTES:
            self._noted_at = moment
            pace = (moment - self._started_at) / (step - self._start)
            note = {"step": step, "loss": loss, "seconds_per_step": pace, "shares": self._shares()}
            with suppress(OSError):  # no run should fail for the sake of a display
                write_note(self._folder.progress, note)
