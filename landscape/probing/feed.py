"""Stored rows, on their way to a live dashboard."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from landscape.errors import InputError
from landscape.probing.randomness import RandomState
from landscape.results.table import Table

_MOST_SCALARS = 100  # of one field; a longer one, such as a spectral density, is no set of curves


@dataclass(frozen=True)
class Row:
    """What one metric, or one call of `tracker.log`, stored at one step."""

    name: str
    step: int
    fields: dict[str, np.ndarray]
    labels: dict[str, list[np.ndarray]]
    """For each field, the labels of each of its axes."""

    def scalars(self) -> dict[str, float]:
        """By tags such as `train/loss` and `shift/cosine/fc1`. Long fields are left out."""
        found = {}
        for field, values in self.fields.items():
            for index in np.ndindex(values.shape) if values.size <= _MOST_SCALARS else ():
                labels = (str(axis[i]) for axis, i in zip(self.labels[field], index, strict=True))
                found["/".join([self.name, field, *labels])] = float(values[index])
        return found


class Feed:
    """Rows wait until no probe is running. The callback can neither stop nor change training."""

    def __init__(self, on_row: Callable[[Row], object] | None) -> None:
        if on_row is not None and not callable(on_row):
            raise InputError(f"on_row must be a function of one row, not {type(on_row).__name__}")
        self._on_row = on_row
        self._waiting: list[Row] = []
        self._has_warned = False

    def add(self, name: str, table: Table) -> None:
        if self._on_row is not None:
            fields = {field: np.array(values[0]) for field, values in table.fields.items()}
            labels = {f: [table.labels[a].copy() for a in axes] for f, axes in table.axes.items()}
            self._waiting.append(Row(name, int(table.step[0]), fields, labels))

    def send(self) -> None:
        if self._on_row is None or not self._waiting:
            return
        rows, self._waiting = self._waiting, []
        random_state = RandomState()  # a logger may draw an id, or the time of a retry
        for row in rows:
            try:
                self._on_row(row)
            except Exception as error:
                self._warn_once(row, error)
        random_state.restore()

    def _warn_once(self, row: Row, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"the logger failed on {row.name!r} at step {row.step} ({error!r:.200}). Training "
                "goes on, and the file has every row. Later failures will not be reported",
                stacklevel=1,
            )
