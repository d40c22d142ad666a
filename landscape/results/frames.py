"""A whole sweep as one data frame."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from landscape.errors import MismatchWarning
from landscape.results.collecting import Folders, as_paths, collect_runs
from landscape.results.configs import flatten
from landscape.results.hdf5 import ResultError
from landscape.results.run import Run

if TYPE_CHECKING:
    import pandas


def to_frame(
    runs: Folders, group: str = "train", *fields: str, keys: Sequence[str] | None = None
) -> "pandas.DataFrame":
    """One group of every run in a folder, or in a list of folders, as a pandas data frame.

    It has a row for each run, step and label of the fields' axes. Its columns are `step`, those
    axes, the `fields` (by default all), `run` (the file), `status`, and the config's `keys` (by
    default all), such as `seed` and `optimizer.name`. A key that has another column's name, as
    `lr` may, becomes `config.lr`.

    Runs that diverged or have not finished are included, so filter by `status`. A value that
    failed a check is NaN. One `MismatchWarning` names such files, and those that cannot be read.
    """
    folders = as_paths(runs)
    found, problems = collect_runs(folders, [group])
    having = [run for run in found if group in run]
    if not having:
        raise ResultError("\n".join([_nothing_found(folders, group, found), *problems]))
    frames = [run[group].to_frame(*(fields or run[group].measured)) for run in having]
    import pandas  # `Table.to_frame` has said how to install it

    rows = pandas.concat(frames, ignore_index=True)
    settings = pandas.DataFrame([_settings(run) for run in having])
    if keys is not None:
        keys = [keys] if isinstance(keys, str) else keys
        if unknown := [key for key in keys if key not in settings]:
            raise KeyError(f"no run's config has {unknown[0]!r}; there is {', '.join(settings)}")
        settings = settings[list(dict.fromkeys(keys))]
    taken = {*rows, "run", "status"}
    settings = settings.rename(columns=lambda key: f"config.{key}" if key in taken else key)
    files = pandas.DataFrame([{"run": str(run.path), "status": run.status} for run in having])
    files = files.rename(columns=lambda name: f"run.{name}" if name in rows else name)
    owners = np.repeat(np.arange(len(having)), [len(frame) for frame in frames])
    by_row = pandas.concat([files, settings], axis=1).iloc[owners].reset_index(drop=True)
    if doubts := problems + [f"{run.path}: {text}" for run in having for text in run.warnings]:
        warnings.warn("\n".join(doubts), MismatchWarning, stacklevel=2)
    return pandas.concat([rows, by_row], axis=1)


def _settings(run: Run) -> dict[str, Any]:
    return {key: _hashable(value) for key, value in flatten(run.config).items()}


def _hashable(value: Any) -> Any:
    """So that a frame can be grouped by any column."""
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value


def _nothing_found(folders: Sequence[Path], group: str, found: Sequence[Run]) -> str:
    if not found:
        return f"there are no readable runs in {', '.join(map(str, folders))}"
    (first,), _ = collect_runs(found[0].path)
    return f"no run has {group!r}; {first.path} has {', '.join(first)}"
