"""Refusing data that would not fit, before the kernel kills the job for it."""

import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

from landscape.errors import InputError

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def require_memory(size: int, what: object) -> None:
    """Refuse `what` if its `size` in bytes would not fit into memory."""
    in_use = psutil.Process().memory_info()
    headroom = [max(0, limit - in_use.rss) for limit in _job_limits()]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        headroom.append(max(0, addresses - in_use.vms))  # ulimit -v
    available = min([psutil.virtual_memory().available, *headroom])
    if size > available:
        raise InputError(
            f"{what}: needs {in_words(size)} of memory, and {in_words(available)} is available. "
            "Make it smaller, or give the job more memory."
        )


def in_words(size: int) -> str:
    """A number of bytes, in MB or GB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _job_limits() -> Iterator[int]:
    """The limits set by Slurm or a container, which the machine's free memory does not show."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # cgroups v1, v2
        innermost = Path(group.lstrip("/"))
        for folder in (innermost, *innermost.parents):
            file = CGROUPS / controller / folder / name
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)
