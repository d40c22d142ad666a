"""Draw one metric's values at one point of training, as `landscape.measure` returns them."""

from io import BytesIO
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure, SubFigure

from landscape.plotting.axes import drawable, log_scale, name_ticks, plain_log_ticks
from landscape.plotting.metric_plot import built_in_plots
from landscape.results.measurements import Measurement, Measurements

_STYLE = Path(__file__).with_name("paper.mplstyle")
_MOST_FIELDS = 4
_BOOKKEEPING = ("products", "converged", "residual", "smallest_residual")


class NotebookFigure(Figure):
    """A notebook shows it whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=150)
        return image.getvalue()


def plot(result: Measurements | Measurement) -> Figure:
    """Draw what `measure` returned, or one metric of it, as a Matplotlib figure.

    Each metric gets a row: its own plot, or else a panel for each array and one for its numbers.
    """
    groups = [result] if isinstance(result, Measurement) else list(result.values())
    plots = built_in_plots()
    with matplotlib.style.context(_STYLE):
        figure = NotebookFigure(layout="constrained")
        rows = figure.subfigures(len(groups), squeeze=False).ravel()
        for row, group in zip(rows, groups, strict=True):
            own = plots.get(group.attrs["metric"])
            (own.draw_one if own and own.draw_one else _every_field)(row, group)
            unsure = "" if group.get("converged", True) else "; not converged"
            row.suptitle(f"{group.name}, {group.attrs['mode']} mode{unsure}")
        if warnings := getattr(result, "warnings", ()):
            figure.supxlabel("\n".join(warnings), color="#B00020", size=6, wrap=True)
        columns = max(row.axes[0].get_gridspec().ncols for row in rows)
        figure.set_size_inches(3.4 * columns, 2.7 * len(rows))
        figure.draw_without_rendering()  # ticks are made now, and take the style
    return figure


def panels(figure: SubFigure, count: int = 1) -> list[Axes]:
    return list(figure.subplots(1, count, squeeze=False).ravel())


def loss_map(ax: Axes, x: np.ndarray, y: np.ndarray, loss: np.ndarray) -> None:
    """Contours of `loss` (x, y); blank where it is not finite."""
    loss = drawable(loss).T
    if np.isfinite(loss).any():
        scale = LogNorm() if np.nanmax(loss) > 5 * np.nanmin(loss) > 0 else Normalize()
        mesh = ax.pcolormesh(x, y, loss, norm=scale, shading="gouraud", rasterized=True)
        bar = ax.figure.colorbar(mesh, ax=ax, label="Loss")
        if isinstance(scale, LogNorm):
            plain_log_ticks(bar.ax.yaxis)
        if np.nanmin(loss) < np.nanmax(loss):
            levels = scale.inverse(np.linspace(0, 1, 14)[1:-1])
            ax.contour(x, y, loss, levels, colors="white", linewidths=0.3)
    ax.grid(False)


def statistics_note(result: Measurement) -> str:
    return "Running statistics " + ("recomputed" if result["recomputed"] else "not recomputed")


def _every_field(figure: SubFigure, result: Measurement) -> None:
    fields = result.table.measured
    shown = [name for name in fields if name not in _BOOKKEEPING] or fields
    arrays = [name for name in shown if result.axes[name]][:_MOST_FIELDS]
    numbers = [name for name in shown if not result.axes[name]]
    axes = panels(figure, len(arrays) + bool(numbers))
    for ax, name in zip(axes, arrays, strict=False):
        _array(ax, result, name)
    if numbers:
        text = "\n".join(f"{name} = {float(result[name]):.4g}" for name in numbers)
        axes[-1].text(0.5, 0.5, text, ha="center", va="center", size=10)
        axes[-1].set_axis_off()


def _array(ax: Axes, result: Measurement, name: str) -> None:
    axis = result.axes[name][0]
    labels, values = result[axis], drawable(result[name]).reshape(len(result[axis]), -1)
    x = labels if labels.dtype.kind == "f" else np.arange(len(labels))
    finite = values[np.isfinite(values)]
    if values.shape[1] > 1:
        mesh = ax.pcolormesh(x, np.arange(values.shape[1]), values.T, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=name)
        ax.set_ylabel(f"Index of {' × '.join(result.axes[name][1:])}")
        ax.grid(False)
    else:
        ax.plot(x, values, marker="o", ms=3)
        ax.set_ylabel(name)
        if len(finite) and finite.max() > 30 * finite.min() > 0:
            log_scale(ax)
    if x is not labels:
        name_ticks(ax, list(map(str, labels)))
    ax.set_xlabel(axis)
