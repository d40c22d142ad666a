"""One layer's activations over time, for one run of an arm."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from landscape.analysis import Arm
from landscape.analysis.arms import seed_of
from landscape.plotting.axes import drawable, step_axis, step_text
from landscape.plotting.sheet import Sheet
from landscape.results import Table

_RIDGES = 12
_RIDGE_HEIGHT = 0.3  # of the whole run


def fan(sheet: Sheet, ax: Axes, arm: Arm, layer: str, group: str = "activations") -> None:
    """Nested bands between opposite percentiles, around the middle one."""
    table, index = _one_run(sheet, ax, arm, group, layer)
    levels = np.sort(table["percentile"])
    values = drawable(table["percentiles"][:, index, np.argsort(table["percentile"])])
    colour, pairs = sheet.look(arm).colour, len(levels) // 2
    for pair in range(pairs):
        ax.fill_between(table.step, values[:, pair], values[:, ~pair], fc=colour, alpha=0.17, lw=0)
    if len(levels) % 2:
        ax.plot(table.step, values[:, pairs], color=colour, lw=0.9, marker="o" * (len(values) < 2))
    step_axis(ax)
    sheet.note(f"Percentiles shown: {', '.join(f'{level:g}' for level in levels)}.")


def ridges(sheet: Sheet, ax: Axes, arm: Arm, layer: str, group: str = "activations") -> None:
    """Histograms at evenly spread steps, the latest in front. Without histograms, a `fan`."""
    if "histogram" not in arm.table(group):
        fan(sheet, ax, arm, layer, group)
        return
    table, index = _one_run(sheet, ax, arm, group, layer)
    colour = np.array(to_rgb(sheet.look(arm).colour))
    low, high, counts = (table[field][:, index] for field in ("low", "high", "histogram"))
    usable = np.flatnonzero(
        (counts.sum(axis=1) > 0) & (low < high) & ~np.isnan(drawable(high - low))
    )
    if not len(usable):
        return
    rows = usable[np.unique(np.linspace(0, len(usable) - 1, _RIDGES).round().astype(int))]
    rise = _RIDGE_HEIGHT * max(table.step[-1] - table.step[0], 1)
    shapes = []
    for row in rows:
        edges = np.linspace(low[row], high[row], counts.shape[1] + 1)
        x = np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
        y = table.step[row] - rise * np.pad(counts[row] / counts[row].max(), 1)
        shapes.append(np.column_stack([x, y]))
    paleness = np.linspace(0.7, 0, len(rows))[:, np.newaxis]
    ax.add_collection(PolyCollection(shapes, fc=colour + (1 - colour) * paleness, ec="w", lw=0.4))
    tails = table["percentiles"][rows, index]
    if tails.min() < tails.max():
        ax.set_xlim(tails.min(), tails.max())
    ax.set_ylim(table.step[rows[-1]] + 0.03 * rise, table.step[rows[0]] - 1.05 * rise)
    locator = MaxNLocator(4, steps=[1, 2, 5, 10], integer=True)
    steps = locator.tick_values(table.step[0], table.step[rows[-1]] + 1)
    ax.yaxis.set_major_formatter(step_text)
    ax.set_yticks([step for step in steps if table.step[0] <= step <= table.step[rows[-1]]])
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.set(xlabel="Activation", ylabel="Step")
    ax.grid(False)
    sheet.note("Each histogram is scaled to its own peak.")


def single_unit(sheet: Sheet, ax: Axes, arm: Arm, layer: str, unit: int = 0) -> None:
    """One channel's mean and deviation. In a whole layer's histogram, units' moves cancel."""
    table, index = _one_run(sheet, ax, arm, "activations", layer)
    mean = drawable(table["channel_mean"][:, index, unit])
    deviation = np.sqrt(drawable(table["channel_variance"][:, index, unit]))
    colour = sheet.look(arm).colour
    ax.fill_between(table.step, mean - deviation, mean + deviation, fc=colour, alpha=0.25, lw=0)
    ax.plot(table.step, mean, color=colour, lw=0.9, marker="o" * (len(mean) < 2))
    step_axis(ax)
    sheet.note("Units: one channel's mean ± standard deviation over the batch, unsmoothed.")


def _one_run(sheet: Sheet, ax: Axes, arm: Arm, group: str, layer: str) -> tuple[Table, int]:
    run = next(run for run in (*arm.runs, *arm.unfinished) if group in run)
    if len(arm.runs) + len(arm.unfinished) > 1:
        sheet.note(f"Distributions are of seed {seed_of(run)} alone.")
    if run.status != "finished":
        state = run.status if run.complete else "unfinished"
        ax.text(0.98, 0.98, state, transform=ax.transAxes, ha="right", va="top", size=6)
    return run[group], run[group]["layer"].tolist().index(layer)
