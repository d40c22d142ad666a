"""Where rows go: to a result file, to memory, or nowhere."""

from dataclasses import replace
from typing import Any, Protocol

from landscape.results.measurements import Measurement
from landscape.results.table import Table


class Sink(Protocol):
    """What takes a run's rows. `RunWriter` is one, and documents the methods."""

    @property
    def unwritten_rows(self) -> int: ...
    def add(self, group: str, step: int, values: Any, /) -> None:
        return None

    def add_row(self, group: str, row: Table, /) -> None:
        return None

    def warn(self, text: str, /) -> None:
        return None

    def note_seconds(self, seconds: dict[str, Any], /) -> None:
        return None

    def flush(self) -> None:
        return None

    def finish(self, status: str, error: str | None, /) -> None:
        return None

    def suspend(self) -> None:
        return None


class NullSink(Sink):
    """The sink of the ranks other than 0, which keeps nothing."""

    unwritten_rows = 0


class MemorySink(NullSink):
    """The sink of `measure`, which keeps one row for each metric."""

    def __init__(self) -> None:
        self.groups: dict[str, Measurement] = {}
        self.warnings: list[str] = []

    def add_row(self, group: str, row: Table, /) -> None:
        attrs = {key: value for key, value in row.attrs.items() if key not in ("batch", "draws")}
        self.groups[group] = Measurement(group, replace(row, attrs=attrs))

    def warn(self, text: str, /) -> None:
        self.warnings.append(text)
