"""How much memory there is, and whether it has run out."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, torch's allocator for the CPU, or a GPU has run out of memory."""
    is_of_a_gpu = type(error).__name__ == "OutOfMemoryError"
    return isinstance(error, MemoryError) or is_of_a_gpu or "allocate memory" in str(error)


def free_bytes(device: Any) -> int:
    """The memory that a torch device has left, within a container's or a Slurm job's limit."""
    if device.type == "cuda":
        from torch import cuda

        cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
        return cuda.mem_get_info(device)[0] + cached
    used = psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, _host_bytes() - used)


def total_bytes(device: Any) -> int:
    """All of a torch device's memory, within the same limit."""
    if device.type == "cuda":
        from torch import cuda

        return cuda.get_device_properties(device).total_memory
    return _host_bytes()


@cache
def _host_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            group = Path("/sys/fs/cgroup", controller, path.lstrip("/"))
            files = (folder / name for folder in (group, *group.parents))
            texts = (file.read_text().strip() for file in files if file.exists())
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)
