"""The runs that a command is pointed at."""

from pathlib import Path

from landscape.errors import InputError
from landscape.results import find_results
from landscape.results.folder import RunFolder


def run_folders(path: Path) -> list[RunFolder]:
    """The folder of each run at or below `path`, which may also be a result file."""
    if not (results := find_results(path.expanduser())):
        raise InputError(f"there is no run in {path}")
    return list(dict.fromkeys(RunFolder(result.parent) for result in results))
