"""What a result was made with. Result files get shared, so nothing here is a local path."""

import platform
import re
import traceback
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from landscape.git import commit_of

_commit_at_first_look = cache(commit_of)  # this process runs the code that it imported then


def describe_environment(device: torch.device) -> dict[str, Any]:
    """The time, versions, commit and hardware of a run on `device`."""
    versions = {name: version(name) for name in ("landscape", "numpy", "scipy", "h5py")}
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), "torch": torch.__version__, **versions},
        "git_commit": _commit_at_first_look(Path.cwd()),  # where a user's code and configs are
        "device": device.type,
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else _processor(),
        "threads": torch.get_num_threads(),
    }


def describe_error(error: BaseException) -> str:
    """One line that says what went wrong, then the traceback."""
    summary = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{summary}\n\n{''.join(traceback.format_exception(error))}"


def without_paths(text: str) -> str:
    """The text with each absolute path cut down to its last part."""
    text = re.sub(r"""(["'])/[^"'\n]*/""", r"\1", text)  # quoted, so it may hold spaces
    return re.sub(r"(?<![\w:/)\]])/(?:[^\s/]+/)+", "", text)


@cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
