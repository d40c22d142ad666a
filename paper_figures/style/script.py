"""The declaration of a figure."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from landscape.paper_figures.style.sheet import Sheet

from landscape.analysis import Setup, Study


@dataclass(frozen=True, eq=False)
class Script:
    """A figure, drawn once for each study of each set-up. A script names it `FIGURE`."""

    draw: Callable[[Sheet, Study], None]
    """Raises `MissingRuns`, as `Study.select` does, if the study cannot feed it."""
    setups: Setup | Sequence[Setup]
    title: str
    paper: str | None = None
    """What it corresponds to, such as `Figure 4`."""
    file_name: str | None = None
    """By default, that of the file in which `draw` is defined."""
    command: str | None = None
    """What makes its data, if the set-up's own command does not."""

    @property
    def name(self) -> str:
        return self.file_name or Path(inspect.getfile(self.draw)).stem

    @property
    def all_setups(self) -> Sequence[Setup]:
        return [self.setups] if isinstance(self.setups, Setup) else self.setups

    def main(self) -> None:
        """Draw this figure alone, with the arguments of `landscape figures`."""
        from landscape.cli.main import main

        sys.exit(main(["figures", *sys.argv[1:], "--only", inspect.getfile(self.draw)]))
