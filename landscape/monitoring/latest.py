"""The newest numbers of a run that may still be growing, from as few bytes as will do."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from landscape.results import hdf5, segments
from landscape.results.run import FILE_NAME, TRAINING_GROUPS
from landscape.results.table import Table


class LatestNumbers:
    """A reader of one result's last rows, which opens each of its files only once.

    Args:
        path: A result file, or a run's folder.
    """

    def __init__(self, path: Path) -> None:
        self._result = path / FILE_NAME if path.is_dir() else path
        self._rows: dict[tuple[segments.Source, int], dict[str, Table]] = {}

    def read(self) -> dict[str, float]:
        """The scores, and each metric's first number, by names such as `test accuracy`."""
        # While its writer merges files, the numbers of the last look stand.
        with suppress(OSError, hdf5.ResultError):
            sources = segments.with_packs(segments.sources_of(self._result))
            keys = [(source, source.path.stat().st_mtime_ns) for source in sources]
            self._rows = {k: self._rows[k] if k in self._rows else _last_rows(k[0]) for k in keys}
        newest = {group: row for rows in self._rows.values() for group, row in rows.items()}
        order = sorted(newest, key=lambda group: (group not in TRAINING_GROUPS, group))
        return dict(pair for group in order for pair in _numbers(group, newest[group]))


def _last_rows(source: segments.Source) -> dict[str, Table]:
    with hdf5.opened(source.path) as file:
        return hdf5.read_last_rows(file, source.until)


def _numbers(group: str, row: Table) -> Iterable[tuple[str, float]]:
    scalars = [field for field in row.measured if not row.axes[field]]
    if group in TRAINING_GROUPS:  # a run's state has the training loss, and a newer one
        fields = [f for f in scalars if f != "lr" and (group, f) != ("train", "loss")]
    else:
        fields = (scalars or row.measured)[:1]
    for field in fields:
        name = group if field == "value" else f"{group} {field}"
        yield f"{name} (mean)" if row.axes[field] else name, float(row[field].mean())
