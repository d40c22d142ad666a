"""Apply a command to each run that it is pointed at."""

import sys
from collections.abc import Callable
from pathlib import Path

from landscape.errors import InputError
from landscape.probing import MetricError
from landscape.results import find_results
from landscape.results.folder import RunFolder


def for_each_run(command: str, path: Path, act: Callable[[RunFolder], None]) -> int:
    """The exit status. A run that fails is named, and the others go on."""
    if not (results := find_results(path.expanduser())):
        raise InputError(f"there is no run in {path}")
    status = 0
    for folder in dict.fromkeys(RunFolder(result.parent) for result in results):
        try:
            act(folder)
        except (InputError, MetricError) as error:
            print(f"landscape {command}: {folder.path}: {error}", file=sys.stderr)
            status = max(status, 2 if isinstance(error, InputError) else 1)
    return status
