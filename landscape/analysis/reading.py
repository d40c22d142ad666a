"""See what a statistic reads of a run, so that no number that failed a check decides anything."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from landscape.results import Run, Table


@dataclass
class Reading:
    """What has been read of the runs that `watched` gave out."""

    groups: set[str] = field(default_factory=set)
    withheld: set[str] = field(default_factory=set)
    """The groups of which a field was read together with its withheld values."""
    names: set[tuple[str, str]] | None = None
    """If it is given as a set, each group and field that was read."""

    def watched(self, run: Run) -> Run:
        """The same run, which reports here what is read of it."""
        reading = self

        class Watched(dict[str, Table]):
            def __getitem__(self, group: str) -> Table:
                reading.groups.add(group)
                table = super().__getitem__(group)
                is_watched = reading.names is not None or table.withheld().any()
                return reading._watched(group, table) if is_watched else table

        return replace(run, tables=Watched(run.tables))

    def _watched(self, group: str, table: Table) -> Table:
        reading = self

        class Watched(Table):
            def __getitem__(self, name: str) -> np.ndarray:
                if name in self.fields and reading.names is not None:
                    reading.names.add((group, name))
                if name in self.fields and self.withheld(name).any():
                    reading.withheld.add(group)
                return super().__getitem__(name)

        return Watched(*(getattr(table, each.name) for each in fields(table)))
