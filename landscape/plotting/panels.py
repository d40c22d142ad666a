"""Groups of panels that several figures have."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from landscape.analysis import Arm, MissingRuns
from landscape.analysis.labels import labels_of
from landscape.analysis.pooling import directions_of
from landscape.analysis.statistics import BAND_WIDTH, BETA, GRADIENT_CHANGE, Series
from landscape.plotting.axes import drawable, log_scale, step_axis
from landscape.plotting.distributions import ridges
from landscape.plotting.marks import curves, faintness
from landscape.plotting.sheet import WIDTH, Sheet

Panel = Callable[[Axes, Sequence[Arm]], None]
TRAIN_LOSS, TRAIN_ACCURACY = Series("train", "loss"), Series("train", "accuracy")
TEST_LOSS, TEST_ACCURACY = Series("test", "loss"), Series("test", "accuracy")


def landscape_panels(sheet: Sheet, arms: Sequence[Arm], *, with_width: bool = False) -> None:
    """The loss band, gradient predictiveness and β side by side, as far as they were measured.

    `with_width` adds the band's width, which cannot be read from the band on its log axis.
    """
    shown = _measured(arms)
    count = len(shown) + (with_width and BAND_WIDTH in shown)
    axes = list(
        sheet.panels(2, 2, height=1.7) if count == 4 else sheet.panels(1, count, height=1.9)
    )
    if count > len(shown):
        ax, measured = axes.pop(1), [arm for arm in arms if arm.has(BAND_WIDTH.group)]
        curves(sheet, ax, measured, BAND_WIDTH, "Highest − lowest loss", log=True)
        ax.set_title("Width of the loss band")
    for ax, series in zip(axes, shown, strict=True):
        _measured_panel(sheet, ax, arms, series)


def landscape_panel(sheet: Sheet, ax: Axes, arms: Sequence[Arm], series: Series) -> None:
    """One of `landscape_panels`, with its title."""
    if series is BAND_WIDTH:
        loss_band(sheet, ax, arms)
        ax.set_title("Loss landscape")
    elif series is GRADIENT_CHANGE:
        curves(sheet, ax, arms, series, "max ‖∇L − g‖", log=True)
        ax.set_title("Gradient predictiveness")
    else:
        curves(sheet, ax, arms, series, "max ‖∇L − g‖ ÷ distance", log=True)
        ax.set_title("Effective β-smoothness")
    note_probes(sheet, arms, series.group)


def loss_band(sheet: Sheet, ax: Axes, arms: Sequence[Arm], group: str = "loss_landscape") -> None:
    """From the lowest to the highest loss along the step, each a median over finished seeds."""
    pool = sheet.comparison.setup.pooled
    for arm in arms:
        look = sheet.look(arm)
        runs = [run for run in (*arm.runs, *arm.unfinished) if group in run]
        runs = [run for run in runs if not run[group].withheld().all()]
        pooled = [run[group] for run in runs if run.status == "finished"]
        aligned = pool and all(np.array_equal(table.step, pooled[0].step) for table in pooled)
        for tables in ([pooled] if pooled else []) if aligned else [[table] for table in pooled]:
            losses = np.array([table["loss"] for table in tables], dtype=float)
            low, high = (
                drawable(np.median(end(losses, axis=2), axis=0)) for end in (np.min, np.max)
            )
            shade, line = (0.25, 1.0) if aligned else (0.25 / len(pooled), faintness(len(pooled)))
            ax.fill_between(tables[0].step, low, high, color=look.colour, alpha=shade, lw=0)
            ends = np.transpose([low, high])
            ax.plot(tables[0].step, ends, c=look.colour, ls=look.dash, lw=0.5, alpha=line)
        for run in (run for run in runs if run.status != "finished"):
            table = run[group]
            ends = drawable(np.transpose([table["loss"].min(axis=1), table["loss"].max(axis=1)]))
            if run.complete and pooled:
                continue  # it would set the limits; the legend and the other panels show it
            ax.plot(table.step, ends, color=look.colour, ls="-" if run.complete else ":", lw=0.6)
    if ax.dataLim.y0 > 0 and np.isfinite(ax.dataLim.y1):
        log_scale(ax)
    step_axis(ax)
    ax.set_ylabel("Loss along the step")
    which = "each a median over the seeds that finished" if pool else "for each seed"
    sheet.note(f"Loss band: lowest to highest, {which}.")


def one_by_one(
    sheet: Sheet, arms: Sequence[Arm], baseline: Sequence[Arm], rows: Sequence[Panel], height: float
) -> None:
    """A column for each arm beside the baseline, where the arms would hide each other."""
    shown = [arm for arm in arms if arm not in baseline]
    grid = sheet.panels(len(rows), len(shown), height=height, sharex=True, sharey="row")
    labels = labels_of(shown)
    for row, panel in zip(grid.reshape(len(rows), -1), rows, strict=True):
        for ax, arm in zip(row, shown, strict=True):
            panel(ax, [*baseline, arm])
            ax.set_title(labels[arm] if panel is rows[0] else "")
            ax.label_outer()


def landscapes_one_by_one(sheet: Sheet, arms: Sequence[Arm], baseline: Sequence[Arm]) -> None:
    """`landscape_panels` as rows, with a column for each arm beside the baseline."""
    rows = [partial(_measured_panel, sheet, series=series) for series in _measured(arms)]
    one_by_one(sheet, arms, baseline, rows, height=1.4)


def _measured_panel(sheet: Sheet, ax: Axes, arms: Sequence[Arm], series: Series) -> None:
    landscape_panel(sheet, ax, [arm for arm in arms if arm.has(series.group)], series)


def _measured(arms: Sequence[Arm]) -> list[Series]:
    shown = [s for s in (BAND_WIDTH, GRADIENT_CHANGE, BETA) if any(a.has(s.group) for a in arms)]
    if not shown:
        raise MissingRuns("needs loss_landscape, gradient_predictiveness or beta_smoothness")
    return shown


def note_probes(sheet: Sheet, arms: Sequence[Arm], group: str) -> None:
    """Say where the probes were, without which β means nothing."""
    runs = [next(r for r in (*arm.runs, *arm.unfinished) if group in r) for arm in arms]
    directions = [directions_of(run, group) for run in runs]
    shared = set.intersection(*directions) if runs else set()
    probes = set()
    for run, own in zip(runs, directions, strict=True):
        along = "lr × gradient" if "gradient" in (shared or own) else "the update"
        probes.add(f"{', '.join(f'{m:g}' for m in run[group]['multiple'])} times {along}")
    if not probes:
        return
    differ = "The arms' probes differ, so they are not comparable. " * (len(probes) > 1)
    sheet.note(f"{differ}Probes at {'; or '.join(sorted(probes))}.")


def two_over_lr(sheet: Sheet, ax: Axes, arms: Sequence[Arm]) -> None:
    """A dashed line at 2/lr, for each rate among the arms."""
    for lr in {arm.config["optimizer.lr"] for arm in arms}:
        ax.axhline(2 / lr, color="black", lw=0.6, ls=(0, (3, 2)), zorder=3)
    sheet.key("2/lr", color="black", lw=0.6, ls=(0, (3, 2)))


def histogram_grid(
    sheet: Sheet, axes: np.ndarray, arms: Sequence[Arm], layers: Sequence[str]
) -> None:
    """A row for each layer and a column for each arm."""
    labels = labels_of(arms)
    for row, layer in zip(axes.reshape(len(layers), len(arms)), layers, strict=True):
        for ax, arm in zip(row, arms, strict=True):
            ridges(sheet, ax, arm, layer)
            ax.set_title(labels[arm] if layer == layers[0] else "")
            ax.set_ylabel(f"{layer}\n{ax.get_ylabel()}" if ax is row[0] else "")
            if layer != layers[-1]:
                ax.set_xlabel("")


def shared_layers(arms: Sequence[Arm], wanted: Sequence[str] = (), most: int = 3) -> list[str]:
    """Layers whose activations all arms hold: `wanted` if they have those, else an even spread."""
    held = [arm.table("activations")["layer"].tolist() for arm in arms]
    common = [layer for layer in held[0] if all(layer in layers for layers in held)]
    if not common:
        raise MissingRuns("needs the activations of the same layers in every arm")
    return list(wanted) if wanted and set(wanted) <= set(common) else spread(common, most)


def spread(names: Sequence[str], most: int) -> list[str]:
    """At most so many, from the first to the last."""
    return [names[i] for i in np.unique(np.linspace(0, len(names) - 1, most).round().astype(int))]


def beside_histograms(
    sheet: Sheet, count: int, arms: Sequence[Arm], wanted: Sequence[str]
) -> list[Axes]:
    """Draw the arms' histograms on the right, and return `count` empty panels on the left."""
    if not arms:
        return list(sheet.panels(1, count))
    layers = shared_layers(arms, wanted, most=len(wanted))
    sheet.figure.set_size_inches(WIDTH, max(2.2, 1.0 * len(layers)))
    widths = [1.6 + 0.5 * count, len(arms)]
    left, right = sheet.figure.subfigures(1, 2, squeeze=False, width_ratios=widths)[0]
    histogram_grid(sheet, right.subplots(len(layers), len(arms), squeeze=False), arms, layers)
    return list(left.subplots(1, count, squeeze=False).ravel())
