"""A figure, with the legend and the footnote that say what is on it."""

import textwrap
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from landscape.analysis import Arm, Comparison
from landscape.analysis.arms import seed_of
from landscape.analysis.labels import in_order, labels_of
from landscape.analysis.run_warnings import warnings_of
from landscape.plotting.looks import Look, looks_of
from landscape.plotting.mathematics import escape_data

WIDTH = 6.75
_NARROWEST_PANEL = 1.5
_NOTE_SIZE, _NOTE_LETTERS_PER_INCH, _LEGEND_LETTERS_PER_INCH = 6, 22, 16
# In one column of a paper, the usual legend would take a third of the figure.
_NARROW_LEGEND: dict[str, Any] = {
    "fontsize": 6.5,
    "labelspacing": 0.25,
    "columnspacing": 0.8,
    "handletextpad": 0.5,
}
_MOST_WARNINGS, _LONGEST_WARNING = 3, 400


class Sheet:
    """What a script draws on. The arms that it takes a `look` for appear in the legend."""

    def __init__(self, comparison: Comparison, width: float | None = None) -> None:
        self.comparison = comparison
        self.width = width
        """The width in inches that was asked for, if any. The figure ends up with it."""
        self.figure = Figure(layout="constrained")
        self._entries: dict[Arm, Arm] = {}
        self.legend = True
        """Switch it off where titles or ticks name the arms."""
        self.caption = ""  # the footnote's whole text, once the sheet is finished
        self._notes: list[str] = []
        self._keys: dict[str, Line2D] = {}

    def panels(
        self, rows: int = 1, columns: int = 1, *, height: float = 1.75, **options: Any
    ) -> np.ndarray:
        """A flat array of axes, row by row, each `height` inches high.

        `options` are those of Matplotlib's `subplots`. A single row without any is wrapped if it
        does not fit the sheet's `width`.
        """
        if rows == 1 and not options:
            across = max(n for n in range(1, self.fitting(columns) + 1) if columns % n == 0)
            rows, columns = columns // across, across
        self.figure.set_size_inches(
            self.width or (WIDTH if columns > 1 else 0.6 * WIDTH), rows * height
        )
        return self.figure.subplots(rows, columns, squeeze=False, **options).ravel()

    def fitting(self, columns: int) -> int:
        """How many of so many panels fit side by side."""
        return max(1, min(columns, int(self.width / _NARROWEST_PANEL))) if self.width else columns

    def look(self, arm: Arm, like: Arm | None = None) -> Look:
        """The arm's colour and dash, or those of `like`, whose legend entry it then shares."""
        self._entries.setdefault(arm, like or arm)
        return self._looks[like or arm]

    def leader(self, arms: Collection[Arm]) -> Arm:
        """The one of `arms` with the purest look, which can stand for them all."""
        return next(arm for arm in self._looks if arm in arms)

    @property
    def arms(self) -> list[Arm]:
        """The arms that have been drawn."""
        return list(self._entries)

    def note(self, sentence: str) -> None:
        """Add to the footnote, once."""
        if sentence not in self._notes:
            self._notes.append(sentence)

    def key(self, label: str, **line: Any) -> None:
        """Add a legend entry for something other than an arm."""
        self._keys[label] = Line2D([], [], **line)

    def finish(self, description: str, footnote: bool = True) -> None:
        """Add the legend and the `footnote`, and make the figure taller by their height."""
        width, height = self.figure.get_size_inches()
        width = self.width or width
        labels = labels_of(self.arms)
        runs = (run for arm in self.comparison.arms for run in (*arm.runs, *arm.unfinished))
        if any(table.withheld().any() for run in runs for table in run.values()):
            self.note("Values that failed a check are left out.")
        notes = " ".join([f"{description}; {_seeds(self.arms, labels)}.", *self._notes])
        warnings = warnings_of(self.arms or self.comparison.arms)
        if footnote:
            height += self._add_footnote(_abridged(warnings), notes, width)
        height += self._add_legend(width)
        self.figure.set_size_inches(width, height + 0.1)
        escape_data(self.figure, self.comparison.arms)
        self.caption = "\n".join([*warnings, notes])

    def _add_footnote(self, warnings: Sequence[str], notes: str, width: float) -> float:
        """Returns its height."""
        room = int(width * _NOTE_LETTERS_PER_INCH)
        lines = [line for text in (*warnings, notes) for line in textwrap.wrap(text, room)]
        style = {"size": _NOTE_SIZE, "color": "#B00020" if warnings else "0.35"}
        self.figure.supxlabel("\n".join(lines), x=0.008, ha="left", parse_math=False, **style)
        return 0.1 * len(lines)

    @cached_property
    def _looks(self) -> dict[Arm, Look]:
        return looks_of(self.comparison.arms)

    def _arm_entries(self) -> list[tuple[str, Line2D]]:
        leaders = in_order(list(dict.fromkeys(self._entries.values())))
        labels = labels_of(leaders, brief=len(leaders) < len(self._entries))
        return [
            (
                labels[leader] + _state([a for a, led in self._entries.items() if led is leader]),
                self._handle(leader),
            )
            for leader in leaders
        ]

    def _handle(self, arm: Arm) -> Line2D:
        look = self._looks[arm]
        return Line2D([], [], color=look.colour, linestyle=look.dash if arm.runs else ":", lw=1.6)

    def _add_legend(self, width: float) -> float:
        """Returns its height."""
        arms = self._arm_entries() if self.legend else []
        if not (entries := [*arms, *self._keys.items()]):
            return 0
        is_narrow = self.width is not None and self.width < 0.6 * WIDTH
        room = int(width * _LEGEND_LETTERS_PER_INCH * (1.25 if is_narrow else 1))
        formulas = [key for key in self._keys if "$" in key]  # a line break would end them
        labels = [
            text if text in formulas else textwrap.fill(text, room - 10) for text, _ in entries
        ]
        longest = max(len(line) for label in labels for line in label.split("\n"))
        rows = -(-len(labels) // max(1, room // (longest + 8)))
        columns = -(-len(labels) // rows)
        handles = [handle for _, handle in entries]
        # Matplotlib hides a label that starts with "_", so the texts are set afterwards.
        legend = self.figure.legend(
            handles,
            ["x"] * len(labels),
            loc="outside upper center",
            ncols=columns,
            **(_NARROW_LEGEND if is_narrow else {}),
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        for text in legend.get_texts()[: len(arms)]:
            text.set_parse_math(False)
        return (0.12 if is_narrow else 0.16) * (rows + sum(label.count("\n") for label in labels))


def _abridged(warnings: Sequence[str]) -> list[str]:
    shown = [textwrap.shorten(text, _LONGEST_WARNING) for text in warnings[:_MOST_WARNINGS]]
    if more := len(warnings) - len(shown):
        shown.append(f"`landscape status` shows {more} more.")
    return shown


def _state(arms: Sequence[Arm]) -> str:
    diverged = sum(run.status == "diverged" for arm in arms for run in arm.runs)
    counts = {"diverged": diverged, "unfinished": sum(len(arm.unfinished) for arm in arms)}
    parts = [f"{count} {state}" for state, count in counts.items() if count]
    return f" ({', '.join(parts)})" if parts else ""


def _seeds(arms: Sequence[Arm], labels: dict[Arm, str]) -> str:
    counts = sorted({len(arm.runs) for arm in arms}) or [0]
    if counts == [0]:
        return "no finished run"
    if all(seed_of(arm.example) is None for arm in arms):
        return "single runs"
    if len(counts) == 1:
        return f"{counts[0]} seed{'s' * (counts[0] > 1)}" + " per arm" * (len(arms) > 1)
    if len(arms) > 8:
        return f"{counts[0]} to {counts[-1]} seeds per arm"
    return "seeds: " + ", ".join(f"{len(arm.runs)} ({labels[arm]})" for arm in in_order(arms))
