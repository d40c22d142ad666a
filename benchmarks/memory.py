"""The most memory that some work takes."""

from collections.abc import Callable
from pathlib import Path

import torch


def peak_bytes(work: Callable[[], object]) -> int:
    """Above what was held before it: on the GPU if one is in use, else Linux's resident memory."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    Path("/proc/self/clear_refs").write_text("5")  # resets the mark
    before = _high_water_mark()
    work()
    return _high_water_mark() - before


def _high_water_mark() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
