"""The headline: the arms, ranked by the share of the gap that they recover."""

import math
from dataclasses import dataclass

import numpy as np
from design import BOTH_NETS, NETWORKS, RATES, Network, Rate
from estimators import share_of_gap
from matplotlib.axes import Axes
from pairing import arm_of, colour_of, paired
from scores import speed

from landscape.analysis import Arm, Comparison, Estimate, MissingRuns
from landscape.analysis.labels import arm_kind
from landscape.analysis.statistics import failure_to_learn
from landscape.plotting import Script, Sheet

_LEAST, _MOST = -1.0, 2.0  # an arm that hardly trains must not squeeze the others
_OFFSETS: dict[Rate, float] = {"own": -0.17, "plain": 0.17}


@dataclass(frozen=True)
class Share:
    arm: Arm
    estimate: Estimate

    @property
    def failures(self) -> int:
        return sum(bool(failure_to_learn(run)) for run in self.arm.runs)


Row = dict[Rate, Share]


def ranked_rows(net: Network, comparison: Comparison) -> list[Row]:
    """From the largest share at an arm's own rate down."""
    plain, bn = (arm_of(comparison, net.pick(name)) for name in ("plain", "bn"))
    rows: dict[str, Row] = {}
    for name in net.arms:
        for rate in RATES:
            arm = arm_of(comparison, net.pick(name, rate))
            if arm and plain and bn and all(runs := paired([arm, plain, bn, plain])):
                rows.setdefault(name, {})[rate] = Share(arm, share_of_gap(*runs))

    def rank(row: Row) -> float:
        share = row["own"].estimate.interval.estimate if "own" in row else math.nan
        return math.inf if math.isnan(share) else -share

    return sorted(rows.values(), key=rank)


def draw(sheet: Sheet, comparison: Comparison) -> None:
    tables = {net: rows for net in NETWORKS if (rows := ranked_rows(net, comparison))}
    if not tables:
        raise MissingRuns("needs a plain net and BN, at the chosen rates")
    heights = [len(rows) for rows in tables.values()]
    axes = sheet.panels(len(tables), sharex=True, height_ratios=heights)
    sheet.figure.set_size_inches(6.75, 0.25 * sum(heights) + 0.3 * len(tables) + 0.3)
    sheet.legend = False
    limits = _limits([share for rows in tables.values() for row in rows for share in row.values()])
    for ax, (net, rows) in zip(axes, tables.items(), strict=True):
        for place, row in enumerate(rows):
            for rate, share in row.items():
                _mark(sheet, ax, share, place + _OFFSETS[rate], limits, filled=rate == "own")
        _frame(ax, rows, limits)
        ax.set_title(_title(net, comparison), loc="left")
    axes[-1].set_xlabel("Share of the gap in training accuracy: 0 is the plain net, and 1 is BN")
    sheet.key("At its own best rate", color="0.2", marker="o", ms=4, lw=0.9)
    sheet.key("At the plain net's rate", color="0.2", marker="o", mfc="white", ms=3.5, lw=0.6)
    sheet.note("Bars: Fieller's 95% interval, paired by seed.")


def _limits(shares: list[Share]) -> tuple[float, float]:
    ends = [0, 1, *(share.estimate.interval.estimate for share in shares)]
    ends += [end for share in shares if not share.failures for end in share.estimate.interval]
    return max(_LEAST, np.nanmin(ends)) - 0.08, min(_MOST, np.nanmax(ends)) + 0.08


def _mark(
    sheet: Sheet, ax: Axes, share: Share, y: float, limits: tuple[float, float], filled: bool
) -> None:
    colour = colour_of(sheet, share.arm)
    middle, low, high = share.estimate.interval
    left, right = limits[0] + 0.03, limits[1] - 0.03
    for doubt in share.estimate.doubts:
        sheet.note(f"{share.arm.config['model.name']}: {doubt}")
    if math.isnan(middle):
        return
    ax.plot([low, high], [y, y], color=colour, lw=1.1 if filled else 0.6)
    if low < limits[0] or high > limits[1]:
        sheet.note("A bar that reaches the edge goes on beyond it.")
    shape = "X" if share.failures else "<" if middle < left else ">" if middle > right else "o"
    x = min(max(middle, left), right)
    face, size = (colour, 4.2) if filled else ("white", 3.6)
    ax.plot(x, y, shape, mec=colour, mfc=face, mew=0.7, ms=size + bool(share.failures))
    words = [f"{middle:.2f}".replace("-", "−")] if x != middle else []
    if share.failures:
        words.append(f"{share.failures} of {len(share.arm.runs)} runs failed")
        sheet.note("A cross has runs that diverged or stayed at chance; they score chance.")
    if x != middle:
        sheet.note("A share beyond the axis is written at its edge.")
    if words:
        leftwards = x > (left + right) / 2
        ax.annotate(
            ", ".join(words),
            (x, y),
            xytext=(-5 if leftwards else 5, 0),
            textcoords="offset points",
            ha="right" if leftwards else "left",
            va="center",
            size=5.5,
            bbox={"fc": "white", "ec": "none", "pad": 0.4},
        )


def _frame(ax: Axes, rows: list[Row], limits: tuple[float, float]) -> None:
    def label(row: Row) -> str:
        kind = arm_kind(next(iter(row.values())).arm)
        return f"{kind} (lr {row['own'].arm.config['optimizer.lr']:g})" if "own" in row else kind

    ax.set_yticks(range(len(rows)), list(map(label, rows)), size=7)
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    for place in range(0, len(rows), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.965", lw=0, zorder=0)
    for anchor in (0, 1):
        ax.axvline(anchor, color="0.45", lw=0.6, zorder=1)


def _title(net: Network, comparison: Comparison) -> str:
    arms = [arm for name in ("plain", "bn") if (arm := arm_of(comparison, net.pick(name)))]
    plain, bn = (np.mean([speed(run) for run in runs]) for runs in paired(arms))
    return f"{arms[0].config['model.name']}: the plain net reaches {plain:.1%}, and BN {bn:.1%}"


FIGURE = Script(
    draw,
    BOTH_NETS,
    "The share of the gap between the plain net and BN that each arm recovers",
    replaces_general=True,
)
