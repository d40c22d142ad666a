"""The loop's own numbers, on their way to the file."""

import time
from typing import Any

from torch import Tensor

from landscape.errors import InputError
from landscape.probing.recording.sinks import Sink

_MOST_UNWRITTEN_ROWS = 2000


class Logbook:
    """Hands the rows of `tracker.log` to the writer, and knows when it should write."""

    def __init__(self, writer: Sink) -> None:
        self._writer = writer
        self._on_device: list[tuple[str, int, dict[str, Any]]] = []
        self._flushed_at = time.monotonic()

    def add(self, group: str, step: int, values: dict[str, Any]) -> None:
        if self._on_device or any(map(_is_on_device, values.values())):
            # Reading them now would make the host wait for the GPU at every step.
            kept = {
                k: v.detach().clone() if isinstance(v, Tensor) else v for k, v in values.items()
            }
            self._on_device.append((group, step, kept))
        else:
            self._write(group, step, values)

    def fetch(self) -> None:
        """Hand the rows that are still on a device to the writer."""
        waiting, self._on_device = self._on_device, []
        for entry in waiting:
            self._write(*entry)

    def is_due(self, seconds: float) -> bool:
        """Whether many rows are waiting, or the last flush was so long ago."""
        rows = self._writer.unwritten_rows + len(self._on_device)
        return rows >= _MOST_UNWRITTEN_ROWS or time.monotonic() - self._flushed_at >= seconds

    def flush(self) -> None:
        self.fetch()
        self._writer.flush()
        self._flushed_at = time.monotonic()

    def _write(self, group: str, step: int, values: dict[str, Any]) -> None:
        try:
            self._writer.add(group, step, values)
        except ValueError as error:
            raise InputError(f"cannot log {group!r} at step {step}: {error}") from None


def _is_on_device(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type != "cpu"
