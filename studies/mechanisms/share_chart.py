"""A chart of arms, ranked by the share of BN's lead that they recover."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from estimators import Score, share_of_gap
from matplotlib.axes import Axes
from pairing import colour_of, paired

from landscape.analysis import Arm, MissingRuns
from landscape.analysis.labels import arm_kind
from landscape.analysis.statistics import failure_to_learn
from landscape.plotting import Sheet
from landscape.plotting.sheet import WIDTH

_LEAST, _MOST = -0.85, 2.0  # an arm that hardly trains must not squeeze the others
_BESIDE = 0.3  # rows
_ROW_HEIGHT, _LINE_HEIGHT = 0.1, 0.12  # inches
_LONGEST_LINE = 40  # letters


@dataclass(frozen=True)
class Row:
    """One arm's share of the gap, where 0 is the plain net and 1 is BN."""

    label: str
    estimate: float
    interval: tuple[float, float]
    colour: str
    failures: str = ""
    """Such as "1 of 5 runs failed". It is written beside the mark, which becomes a cross."""
    beside: "Row | None" = None
    """A second share of the same arm, drawn hollow beneath the first."""


def row_of(sheet: Sheet, arm: Arm, plain: Arm, bn: Arm, score: Score) -> Row | None:
    """None if the three have no seed in common."""
    if not all(runs := paired([arm, plain, bn, plain])):
        return None
    share = share_of_gap(*runs, score=score)
    for doubt in share.doubts:
        sheet.note(f"{arm.config['model.name']}: {doubt}")
    failed = sum(bool(failure_to_learn(run)) for run in arm.runs)
    return Row(
        f"{arm_kind(arm)} (lr {arm.config['optimizer.lr']:g})",
        share.interval.estimate,
        (share.interval.low, share.interval.high),
        colour_of(sheet, arm),
        f"{failed} of {len(arm.runs)} runs failed" if failed else "",
    )


def title_of(plain: Arm, bn: Arm, score: Score) -> str:
    low, high = (np.mean([score(run) for run in runs]) for runs in paired([plain, bn]))
    return f"{plain.config['model.name']}: the plain net reaches {low:.1%}, and BN {high:.1%}"


def draw_panels(sheet: Sheet, panels: Mapping[str, Sequence[Row]], scored_by: str) -> None:
    """A panel of rows under each title."""
    if not panels:
        raise MissingRuns("needs a plain net and BN, at the chosen rates")
    heights = [len(rows) for rows in panels.values()]
    axes = sheet.panels(len(panels), sharex=True, height_ratios=heights)
    lines = sorted(len(_lines(row)) for rows in panels.values() for row in rows)
    # A single label that wraps fits between its neighbours.
    row_height = _ROW_HEIGHT + max(lines[:-1], default=1) * _LINE_HEIGHT
    sheet.figure.set_size_inches(WIDTH, row_height * sum(heights) + 0.3 * len(panels) + 0.3)
    sheet.legend = False
    sheet.note("Bars and brackets: Fieller's 95% interval, paired by seed.")
    limits = _limits(row for rows in panels.values() for row in rows)
    for ax, (title, rows) in zip(axes, panels.items(), strict=True):
        for note in rank(ax, rows, limits):
            sheet.note(note)
        ax.set_title(title, loc="left", size=8, weight="bold")
    axes[-1].set_xlabel(f"Share of BN's lead in {scored_by} (0: the plain net, 1: BN)", size=8)


def rank(ax: Axes, rows: Sequence[Row], limits: tuple[float, float]) -> list[str]:
    """Draw the rows from the largest share down. Returns the sentences that the footnote needs."""
    rows = sorted(rows, key=lambda row: math.inf if math.isnan(row.estimate) else -row.estimate)
    notes = []
    for place, row in enumerate(rows):
        notes += _mark(ax, row, place, limits, filled=True)
        if row.beside:
            notes += _mark(ax, row.beside, place + _BESIDE, limits, filled=False)
        if place % 2 == 0:
            ax.axhspan(place - 0.5, place + 0.5, color="0.96", lw=0, zorder=0)
    places = range(len(rows))
    ax.set_yticks(places, ["\n".join(_lines(row)) for row in rows], size=8)
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(places, list(map(_numbers, rows)), size=7.5)
    for side, name in ((ax, "left"), (numbers, "right")):
        side.tick_params(axis="y", length=0)
        side.spines[name].set_visible(False)
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5))
    ax.tick_params(axis="x", labelsize=7.5)
    ax.grid(False, axis="y")
    for anchor in (0, 1):
        ax.axvline(anchor, color="0.45", lw=0.6, zorder=1)
    return list(dict.fromkeys(notes))


def _limits(rows: Iterable[Row]) -> tuple[float, float]:
    """The ends of an x axis that holds 0, 1 and these rows, within reason."""
    marks = [mark for row in rows for mark in (row, row.beside) if mark]
    ends = [0, 1, *(mark.estimate for mark in marks)]
    ends += [end for mark in marks if not mark.failures for end in mark.interval]
    return max(_LEAST, np.nanmin(ends)) - 0.08, min(_MOST, np.nanmax(ends)) + 0.08


def _lines(row: Row) -> list[str]:
    lines = textwrap.wrap(row.label.replace("(lr ", "(lr~"), _LONGEST_LINE)
    return [line.replace("~", " ") for line in lines]


def _number(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _numbers(row: Row) -> str:
    if math.isnan(row.estimate):
        return ""
    low, high = map(_number, row.interval)
    has_width = low != high and not np.isnan(row.interval).any()
    return _number(row.estimate) + f" [{low}, {high}]" * has_width


def _mark(ax: Axes, row: Row, y: float, limits: tuple[float, float], filled: bool) -> list[str]:
    if math.isnan(row.estimate):
        return []
    left, right = limits[0] + 0.03, limits[1] - 0.03
    x = min(max(row.estimate, left), right)
    shape = "X" if row.failures else "<" if row.estimate < x else ">" if row.estimate > x else "o"
    face, size, width = (row.colour, 5, 1.5) if filled else ("white", 3.4, 0.6)
    ax.plot(row.interval, [y, y], color=row.colour, lw=width, solid_capstyle="butt")
    ax.plot(x, y, shape, mec=row.colour, mfc=face, mew=0.7, ms=size + bool(row.failures))
    beyond = _number(row.estimate) if x != row.estimate else ""
    if words := ", ".join(filter(None, (beyond, row.failures))):
        leftwards = x > (left + right) / 2
        ax.annotate(
            words,
            (x, y),
            xytext=(-5 if leftwards else 5, 0),
            textcoords="offset points",
            ha="right" if leftwards else "left",
            va="center",
            size=6.5,
            bbox={"fc": "white", "ec": "none", "pad": 0.4},
        )
    overflows = row.interval[0] < limits[0] or row.interval[1] > limits[1]
    notes = {
        "A bar that reaches the edge goes on beyond it.": overflows,
        "A share beyond the axis is written at its edge.": beyond,
        "A cross has runs that diverged or stayed at chance; they score chance.": row.failures,
    }
    return [note for note, applies in notes.items() if applies]
