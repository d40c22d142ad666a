"""Stored rows, on their way to a live dashboard."""

import warnings
from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from landscape.errors import InputError
from landscape.probing.tensors.randomness import RandomState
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


@dataclass
class _Subscriber:
    on_row: Callable[[Row], object]
    names: Container[str] | None
    has_failed: bool = False

    def send(self, row: Row) -> None:
        try:
            self.on_row(row)
        except Exception as error:
            if not self.has_failed:
                self.has_failed = True
                warnings.warn(
                    f"the logger failed on {row.name!r} at step {row.step} ({error!r:.200}). "
                    "Training goes on, and the file has every row. Its later failures will not be "
                    "reported",
                    stacklevel=1,
                )


class Feed:
    """Sends stored rows to callbacks, which can neither stop nor change training.

    Rows wait until no probe is running.
    """

    def __init__(self, on_row: Callable[[Row], object] | None) -> None:
        self._subscribers: list[_Subscriber] = []
        self._waiting: list[tuple[_Subscriber, Row]] = []
        if on_row is not None:
            self.subscribe(on_row)

    def subscribe(
        self, on_row: Callable[[Row], object], names: Container[str] | None = None
    ) -> None:
        if not callable(on_row):
            raise InputError(f"on_row must be a function of one row, not {type(on_row).__name__}")
        self._subscribers.append(_Subscriber(on_row, names))

    def add(self, name: str, table: Table) -> None:
        for subscriber in self._subscribers:
            if subscriber.names is None or name in subscriber.names:
                self._waiting.append((subscriber, _copied_row(name, table)))

    def send(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            random_state = RandomState()  # a logger may draw an id, or the time of a retry
            for subscriber, row in waiting:
                subscriber.send(row)
            random_state.restore()


def _copied_row(name: str, table: Table) -> Row:
    fields = {field: np.array(values[0]) for field, values in table.fields.items()}
    labels = {field: [table.labels[a].copy() for a in axes] for field, axes in table.axes.items()}
    return Row(name, int(table.step[0]), fields, labels)
