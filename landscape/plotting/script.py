"""The declaration of a figure."""

import inspect
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from landscape.analysis import Comparison, Setup
from landscape.errors import InputError
from landscape.plotting.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Script:
    """A figure, drawn once for each comparison of each set-up. A script names it `FIGURE`."""

    draw: Callable[[Sheet, Comparison], None]
    """`draw(sheet, comparison)`. If it lacks runs, it raises `MissingRuns`, as `select` does."""
    setups: Setup | Sequence[Setup]
    title: str
    paper: str | None = None
    """What it corresponds to, such as `Figure 4`."""
    file_name: str | None = None
    """By default, that of the file in which `draw` is defined."""
    command: str | None = None
    """What makes its data, if the set-up's own command does not."""
    replaces_general: bool = False
    """Whether the arms that it shows get the general figures only with `--all`."""
    _: KW_ONLY
    width: float | None = None
    """The exact width in inches, unless `--width` gives another."""
    footnote: bool = True
    """If false, the footnote's text is saved beside the figure, for a caption."""

    def __post_init__(self) -> None:
        if self.width is not None and not 1 <= self.width <= 50:
            raise InputError(f"a figure's width must be from 1 to 50 inches, not {self.width}")

    @property
    def name(self) -> str:
        """What `--only` and a claim's `figures` call it."""
        return self.file_name or Path(inspect.getfile(self.draw)).stem

    @property
    def all_setups(self) -> Sequence[Setup]:
        """`setups`, as a list."""
        return [self.setups] if isinstance(self.setups, Setup) else self.setups

    def main(self) -> None:
        """Draw this figure alone, with the arguments of `landscape figures`.

        Call it under `if __name__ == "__main__":`, to run the script as `python FILE RUNS`.
        """
        command = [sys.executable, "-m", "landscape", "figures", *sys.argv[1:]]
        sys.exit(subprocess.call([*command, "--only", inspect.getfile(self.draw)]))
