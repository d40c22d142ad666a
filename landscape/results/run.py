"""Read a result, finished or not."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from landscape.errors import MismatchWarning
from landscape.results import hdf5, segments
from landscape.results.files import is_locked
from landscape.results.table import Table, concatenate

FILE_NAME = "run.h5"
TRAINING_GROUPS = ("train", "test", "validation")
"""The groups that hold scores, and no metric."""
COMPLETE = ("finished", "diverged")


@dataclass(frozen=True, eq=False)
class Run(Mapping[str, Table]):
    """A result in memory: `run["beta_smoothness"]["beta"]` has one value per measured step."""

    path: Path
    status: str
    """`finished`, `diverged` or `failed`; `running` or `interrupted` if it has not ended."""
    config: dict[str, Any]
    provenance: dict[str, Any]
    error: str | None
    tables: dict[str, Table]
    warnings: tuple[str, ...] = ()
    """Why some of the numbers may not be what they claim to be."""

    @property
    def complete(self) -> bool:
        """Whether all rows are there. Divergence is a result, so it counts."""
        return self.status in COMPLETE

    def __getitem__(self, group: str) -> Table:
        if group not in self.tables:
            raise KeyError(f"{self.path} has no {group!r}; it has {', '.join(self.tables)}")
        return self.tables[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        doubts = "".join(f"\n  warning: {text}" for text in self.warnings)
        return f"<Run {self.path}, {self.status}: {', '.join(self.tables)}{doubts}>"


def open_run(path: str | PathLike[str], groups: Sequence[str] | None = None) -> Run:
    """Read a result file or a run's folder, also while it is being written.

    `groups` reads only those groups. Nothing stays open, and nothing in the file is executed.
    A file that holds warnings issues one `MismatchWarning`.
    """
    run = read_run(path, groups)
    if run.warnings:
        warnings.warn("\n  ".join([f"{run.path}:", *run.warnings]), MismatchWarning, stacklevel=2)
    return run


def read_run(path: str | PathLike[str], groups: Sequence[str] | None = None) -> Run:
    """`open_run` for a caller that shows `Run.warnings` itself, or has no use for them."""
    file = Path(path).expanduser()
    file = file / FILE_NAME if file.is_dir() else file
    # A writer may merge its segments, or add one, while they are being listed and read.
    with suppress(FileNotFoundError, hdf5.ResultError):
        return _read(file, groups)
    return _read(file, groups)


def read_header(path: str | PathLike[str]) -> hdf5.Header:
    """What the result at `path` says of itself, without its rows."""
    return _newest_header(Path(path), segments.sources_of(Path(path)))


def _newest_header(path: Path, sources: Sequence[segments.Source]) -> hdf5.Header:
    if not sources:
        raise FileNotFoundError(f"there is no result at {path}")
    with hdf5.opened(sources[-1].path) as newest:
        return hdf5.read_header(newest)


def _read(path: Path, groups: Sequence[str] | None) -> Run:
    being_written = is_locked(path)
    sources = segments.sources_of(path)
    header = _newest_header(path, sources)
    parts = defaultdict(list)
    for piece in segments.pieces(sources, groups):
        for name, table in piece.items():
            parts[name].append(table)
    # The second look is for a writer that began after the first.
    abandoned = header.status == "running" and not (being_written or is_locked(path))
    tables = {name: concatenate(tables) for name, tables in parts.items()}
    status = "interrupted" if abandoned else header.status
    return Run(
        path, status, header.config, header.provenance, header.error, tables, header.warnings
    )
