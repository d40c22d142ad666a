"""Which commit a folder is at."""

import shutil
import subprocess
from pathlib import Path


def commit_of(folder: Path) -> str | None:
    """The full hash, with `-dirty` if tracked files were edited; `None` without a repository."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    answer = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return answer.stdout.strip() or None
