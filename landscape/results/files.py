"""Writing that survives a kill, and locks that die with their process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import BaseFileLock

from landscape.locks import NO_LOCKS, file_lock


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, or not at all.

    The caller must be the only writer of `path`. `durable` also guards against a power cut.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def lock_for(path: Path) -> BaseFileLock:
    """The lock that whoever writes `path` holds. It waits out a glance by `is_locked`."""
    return file_lock(_lock_file(path), timeout=2)


def discard_lock(path: Path) -> None:
    """Only for a path that nobody will lock again."""
    _lock_file(path).unlink(missing_ok=True)


def is_locked(path: Path) -> bool:
    """Whether a live process holds `lock_for(path)`. Needs no write access."""
    try:
        with _lock_file(path).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
    return False


def _lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")
