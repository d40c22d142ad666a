"""Find the results below a folder."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from landscape.results import hdf5, segments
from landscape.results.folder import JOB_NAME, check_place
from landscape.results.resuming import is_superseded
from landscape.results.run import FILE_NAME, Run, read_run

REFERENCE_MARK = ".reference"


def find_results(root: str | os.PathLike[str]) -> list[Path]:
    """Every result file at or below `root`, those that are only planned or begun included.

    A folder with a `.reference` file is searched only when it is named itself.
    """
    root = Path(root).expanduser()
    if root.is_file() or segments.folder_of(root.absolute()).is_dir():
        return [root]
    if not root.is_dir():
        raise hdf5.ResultError(f"{root} does not exist")
    # By their real paths, or a link such as `latest` would count one seed twice.
    found: dict[str, Path] = {}
    visited = set()
    for place, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(place)) in visited:
            folders.clear()
            continue
        visited.add(real)
        names = {name.removesuffix(segments.SUFFIX) for name in folders if _is_parts(name)}
        names |= set(filter(_may_be_a_result, files))
        if JOB_NAME in files:
            names.add(FILE_NAME)
        for path in _links_last(Path(place, name) for name in names):
            found.setdefault(os.path.realpath(path), path)
        own = ("snapshots", "surfaces") if FILE_NAME in names else ()
        inner = _links_last(Path(place, name) for name in folders if name not in own)
        folders[:] = [folder.name for folder in inner if _may_hold_runs(folder)]
    return sorted(found.values())


def open_runs(
    root: str | os.PathLike[str],
    groups: Sequence[str] | None = None,
    mapper: Callable[..., Iterable[Any]] = map,
) -> tuple[list[Run], list[str]]:
    """The runs that can be read, and a message for each file that cannot.

    `mapper` may stand in for `map`, to read several files at once.
    """
    root = Path(root).expanduser()

    def run_or_problem(path: Path) -> Run | str | None:
        try:
            run = read_run(path, groups)
            check_place(path, run.provenance)
        except FileNotFoundError:
            return None  # planned, but not started
        except hdf5.ResultError as error:
            is_ours = is_expected(path, root) or not isinstance(error, hdf5.ForeignFileError)
            return str(error) if is_ours else None
        return run

    found = list(mapper(run_or_problem, list(find_results(root))))
    return [run for run in found if isinstance(run, Run)], [p for p in found if isinstance(p, str)]


def is_expected(path: Path, root: Path) -> bool:
    """Whether this file ought to be a result, as against some other HDF5 file nearby."""
    return path == root or path.name == FILE_NAME


def _links_last(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (path.is_symlink(), path))


def _may_be_a_result(name: str) -> bool:
    return name.endswith((".h5", ".hdf5")) and name[0] != "." and not is_superseded(name)


def _is_parts(name: str) -> bool:
    return name.endswith(segments.SUFFIX)


def _may_hold_runs(folder: Path) -> bool:
    hidden = folder.name.startswith(".")
    return not (hidden or _is_parts(folder.name) or os.path.lexists(folder / REFERENCE_MARK))
