"""Let a study's files import each other, without one study's `model` passing for another's."""

import os
import runpy
import sys
from collections.abc import Iterable
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from landscape.errors import InputError

_in_use: list[str] = []
"""The study that is on `sys.path`, if there is one."""
_earlier_studies: set[str] = set()
"""A caller that restores `sys.path` may bring one of them back."""
_beside_files: set[str] = set()
"""The folders that `run_file` has left on `sys.path`."""


def import_from_study(folder: Path | str | None) -> None:
    """Put the folder on `sys.path`, in place of the study that this process used before."""
    wanted = [str(folder)] if folder else []
    _earlier_studies.update(_in_use)
    if others := (_earlier_studies & {*_in_use, *sys.path}) - set(wanted):
        _forget(list(sys.modules), list(others))
        sys.path[:] = [entry for entry in sys.path if entry not in others]
    if wanted != _in_use:
        _forget(list(sys.modules), list(_beside_files - set(wanted)))
    _in_use[:] = wanted
    if folder:
        invalidate_caches()
        # Last, so that it shadows no library. `python -m` adds the working directory.
        users_folders = {"", str(Path.cwd()), *_beside_files}
        rivals = (at for at, entry in enumerate(sys.path) if entry in users_folders)
        if str(folder) not in sys.path[: (place := next(rivals, len(sys.path))) + 1]:
            sys.path.insert(place, str(folder))


def run_file(file: Path) -> dict[str, Any]:
    """What the file defines. It can import the files beside it, and an edit to them counts."""
    if not file.is_file():
        raise InputError(f"{file} does not exist")
    beside, loaded = str(file.resolve().parent), set(sys.modules)
    invalidate_caches()
    sys.path.insert(0, beside)
    try:
        return runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(beside)
        if beside not in sys.path:
            sys.path.append(beside)  # for an import inside a function
            _beside_files.add(beside)
        _forget(sys.modules.keys() - loaded, [beside, *_in_use])


def _forget(names: Iterable[str], folders: list[str]) -> None:
    """Those modules that were imported straight from a folder, so not from a .venv inside it."""
    for name in names:
        top = name.partition(".")[0]
        module = getattr(sys.modules.get(name), "__dict__", {})
        place = module.get("__file__") or next(iter(module.get("__path__") or ()), "")
        stems = tuple(f"{folder}{os.sep}{top}{end}" for folder in folders for end in (".", os.sep))
        if top not in ("landscape", "__main__") and f"{place}{os.sep}".startswith(stems):
            del sys.modules[name]
