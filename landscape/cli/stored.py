"""Apply a command to each stored run."""

import sys
from collections.abc import Callable
from pathlib import Path

from landscape.errors import InputError
from landscape.experiment.stored import run_folders
from landscape.probing import MetricError
from landscape.results.folder import RunFolder


def for_each_run(command: str, path: Path, act: Callable[[RunFolder], None]) -> int:
    """The exit status. A run that fails is named, and the others go on."""
    status = 0
    for folder in run_folders(path):
        try:
            act(folder)
        except (InputError, MetricError) as error:
            print(f"landscape {command}: {folder.path}: {error}", file=sys.stderr)
            status = max(status, 2 if isinstance(error, InputError) else 1)
    return status
