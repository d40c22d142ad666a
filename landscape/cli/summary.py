"""The table that compares a sweep's arms."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console


def print_summary(folders: Sequence[Path], console: Console) -> None:
    for folder in folders:
        console.out(folder.name)
