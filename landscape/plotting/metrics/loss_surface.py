"""The loss along one or two directions."""

from collections.abc import Sequence

import numpy as np

from landscape.plotting import MetricPlot
from landscape.plotting.axes import drawable
from landscape.plotting.canvas import Canvas, Entry, legend
from landscape.plotting.surfaces import loss_maps
from landscape.results.measurements import Measurement


def draw_one(canvas: Canvas, entries: Sequence[Entry]) -> None:
    if "y" not in entries[0].result:
        (ax,) = canvas.panels()
        for entry in entries:
            ax.plot(_places(entry.result, "x"), drawable(entry.result["loss"]), **entry.line())
        labels = {_labels(entry.result)[0] for entry in entries}
        ax.set(xlabel=labels.pop() if len(labels) == 1 else "Eigenvector 1", ylabel="Loss")
        legend(ax)
        return
    axes, results = canvas.panels(len(entries), len(entries)), [entry.result for entry in entries]
    loss_maps(axes, [(_places(r, "x"), _places(r, "y"), r["loss"]) for r in results])
    for ax, entry in zip(axes, entries, strict=True):
        along_x, along_y = _labels(entry.result)
        ax.set(xlabel=along_x, ylabel=along_y, title=entry.label)
        if ax.name != "3d":
            ax.set_aspect("equal")


def _places(result: Measurement, axis: str) -> np.ndarray:
    return result.get("extent", 1) * result[axis]


def _labels(result: Measurement) -> list[str]:
    values = enumerate(result.get("eigenvalue", ()), start=1)
    labels = [f"Eigenvector {rank}, λ = {value:.3g}" for rank, value in values]
    return labels or ["x, in filter norms", "y, in filter norms"]


PLOT = MetricPlot("LossSurface", None, "The loss along random directions", draw_one)
