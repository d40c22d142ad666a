"""Locks that die with their process, and what happens on a file system that has none."""

import errno
import fcntl
import tempfile
from pathlib import Path
from typing import Any, Self, cast

from filelock import BaseFileLock, FileLock

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def has_locks(folder: Path) -> bool:
    """Whether `flock` works in the folder, or will once it has been made."""
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other fault is the real write's to report
        return error.errno not in NO_LOCKS
    return True


def file_lock(file: Path, timeout: float = -1) -> BaseFileLock:
    """Without `flock` it excludes nobody: filelock's own fallback would outlive a killed job."""
    if has_locks(file.parent):
        return FileLock(file, timeout=timeout)
    return cast(BaseFileLock, _NoLock())


class _NoLock:
    is_locked = False

    def acquire(self, timeout: float | None = None) -> Self:
        self.is_locked = True
        return self

    def release(self, force: bool = False) -> None:
        self.is_locked = False

    def __enter__(self) -> Self:
        return self.acquire()

    def __exit__(self, *exception: Any) -> None:
        self.release()
