"""The slices that `landscape surface` made, side by side on one scale."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from landscape.analysis import Arm, Comparison
from landscape.analysis.comparisons import ANY, MissingRuns
from landscape.analysis.labels import in_order, labels_of
from landscape.plotting import Script, Sheet, log_scale
from landscape.plotting.axes import drawable, plain_log_ticks
from landscape.results import Table, open_runs

Slices = dict[Arm, Table]
MOST_ROWS = 6


def comparable_slices(comparison: Comparison) -> list[Slices]:
    """For each choice of step and settings, the finished slice of each arm's first seed."""
    groups: dict[str, Slices] = defaultdict(dict)
    for arm in in_order(comparison.arms):
        folders = (run.path.parent / "surfaces" for run in (*arm.runs, *arm.unfinished))
        for folder in (folder for folder in folders if folder.is_dir()):
            for result in open_runs(folder)[0]:
                if result.complete and "surface" in result:
                    table = result["surface"]
                    groups[json.dumps(table.attrs, sort_keys=True)].setdefault(arm, table)
    return sorted(
        groups.values(), key=lambda slices: (-len(slices), -_settings(slices)["snapshot"])
    )


def draw(sheet: Sheet, comparison: Comparison) -> None:
    if not (rows := comparable_slices(comparison)):
        raise MissingRuns("needs slices, which landscape surface makes")
    if len(rows) > MOST_ROWS:
        sheet.note(f"{MOST_ROWS} of {len(rows)} sets of slices are shown.")
    rows, sheet.legend = rows[:MOST_ROWS], any(_settings(row)["dimensions"] == 1 for row in rows)
    columns = max(len(row) if _settings(row)["dimensions"] == 2 else 1 for row in rows)
    grid = sheet.panels(len(rows), columns, height=2.4).reshape(len(rows), columns)
    for number, (axes, slices) in enumerate(zip(grid, rows, strict=True), 1):
        settings = _settings(slices)
        losses = np.concatenate([drawable(table["loss"]) for table in slices.values()])
        log = bool(np.isfinite(losses).any() and np.nanmin(losses) > 0)
        used = len(slices) if settings["dimensions"] == 2 else 1
        if settings["dimensions"] == 2:
            _maps(sheet, axes[:used], slices, (LogNorm if log else Normalize)(), losses)
        else:
            _lines(sheet, axes[0], slices, log)
        for ax in axes[used:]:
            ax.remove()
        if settings["mode"] == "eval" and settings.get("statistics") != "recomputed":
            sheet.note(f"In row {number}, any running statistics fit the centre alone.")
        noun = "batch" if settings["batches"] == 1 else "batches"
        sheet.note(
            "Row {number}: step {snapshot}, {mode} mode, biases {biases}, γ {gains}, {batches} "
            "{split} {noun} of {batch_size}.".format(number=number, noun=noun, **settings)
        )
    sheet.note("One seed of each arm; distances are in filter norms; blank where not finite.")


def _maps(
    sheet: Sheet, axes: np.ndarray, slices: Slices, scale: Normalize, losses: np.ndarray
) -> None:
    labels = labels_of(list(slices))
    scale.autoscale(losses[np.isfinite(losses)] if np.isfinite(losses).any() else np.arange(2))
    for ax, (arm, table) in zip(axes, slices.items(), strict=True):
        sheet.look(arm)
        side = table.attrs["points"]
        x, y, loss = (drawable(table[name]).reshape(side, side) for name in ("x", "y", "loss"))
        mesh = ax.pcolormesh(x, y, loss, norm=scale, rasterized=True)
        if np.isfinite(loss).any() and np.nanmin(loss) < np.nanmax(loss):
            levels = scale.inverse(np.linspace(0, 1, 12)[1:-1])
            ax.contour(x, y, loss, levels, colors="white", linewidths=0.3)
        ax.set(title=labels[arm], xlabel="x", ylabel="y", aspect="equal")
        ax.grid(False)
    bar = sheet.figure.colorbar(mesh, ax=list(axes), label="Loss")
    if isinstance(scale, LogNorm):
        plain_log_ticks(bar.ax.yaxis)


def _lines(sheet: Sheet, ax: Axes, slices: Slices, log: bool) -> None:
    for arm, table in slices.items():
        look = sheet.look(arm)
        ax.plot(table["x"], drawable(table["loss"]), color=look.colour, ls=look.dash)
    if log:
        log_scale(ax)
    ax.set(xlabel="x", ylabel="Loss")


def _settings(slices: Slices) -> dict[str, Any]:
    return next(iter(slices.values())).attrs


FIGURE = Script(draw, ANY, "Filter-normalised loss surfaces", command="landscape surface RUN")

if __name__ == "__main__":
    FIGURE.main()
