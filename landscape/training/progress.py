"""Tell whoever is watching how far a run has come."""

import time

from landscape.results.folder import RunFolder, write_note

_SECONDS_BETWEEN_NOTES = 0.5


class Progress:
    def __init__(self, folder: RunFolder, start: int) -> None:
        self._folder, self._start = folder, start
        self._started_at = self._noted_at = time.monotonic()
        self._loss: float | None = None

    def note(self, step: int, loss: float | None = None, *, now: bool = False) -> None:
        self._loss = self._loss if loss is None else loss
        moment = time.monotonic()
        if now or moment - self._noted_at >= _SECONDS_BETWEEN_NOTES:
            self._noted_at = moment
            pace = (
                (moment - self._started_at) / (step - self._start) if step > self._start else None
            )
            note = {"step": step, "loss": self._loss, "seconds_per_step": pace}
            write_note(self._folder.progress, note)
