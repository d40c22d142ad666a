"""Read the runs of several folders together."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from landscape.results.find import open_runs
from landscape.results.run import Run

Folders = str | PathLike[str] | Iterable[str | PathLike[str]]
TUNING_MARK = ".tuning"


def as_paths(folders: Folders) -> list[Path]:
    """One folder or several, as a list of paths."""
    given = [folders] if isinstance(folders, str | PathLike) else folders
    return [Path(folder).expanduser() for folder in given]


def collect_runs(
    folders: Folders,
    groups: Sequence[str] | None = None,
    mapper: Callable[..., Iterable[Any]] = map,
) -> tuple[list[Run], list[str]]:
    """`open_runs` of each folder. A file that two of them hold counts once.

    The grid of a tuning is no result, so it counts only where its own folder is named.
    """
    runs: dict[Path, Run] = {}
    problems = []
    for folder in (paths := as_paths(folders)):
        found, unreadable = open_runs(folder, groups, mapper)
        found = [run for run in found if not _is_in_a_grid_below(folder, run)]
        for run in found:
            runs.setdefault(run.path.resolve(), run)
        problems += unreadable
        if len(paths) > 1 and not (found or unreadable):
            problems.append(f"{folder} has no runs")
    return list(runs.values()), list(dict.fromkeys(problems))


def _is_in_a_grid_below(folder: Path, run: Run) -> bool:
    experiment = run.path.parent.parent
    return folder in experiment.parents and (experiment / TUNING_MARK).exists()
