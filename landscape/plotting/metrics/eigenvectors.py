"""Where in the model the top eigenvectors lie."""

import numpy as np
from matplotlib.figure import SubFigure

from landscape.analysis import Comparison
from landscape.analysis.statistics import Series
from landscape.plotting import MetricPlot, Sheet, curves, lines
from landscape.plotting.axes import name_ticks
from landscape.plotting.checkpoint import panels
from landscape.results import Run
from landscape.results.measurements import Measurement

_SHARE = "Share of the squared length"


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = comparison.select(having=group)
    over_time, by_layer = sheet.panels(1, 2, height=2.2)
    curves(
        sheet, over_time, arms, Series(group, "eigenvalue", at=1), "Largest eigenvalue", smooth=0
    )
    names = max((arm.table(group)["layer"].tolist() for arm in arms), key=len)
    names += sorted({name for arm in arms for name in arm.table(group)["layer"]} - set(names))

    def mean_weights(run: Run) -> tuple[list[int], np.ndarray]:
        return list(map(names.index, run[group]["layer"])), run[group]["weight"][:, 0].mean(0)

    lines(sheet, by_layer, arms, mean_weights, markers=True)
    name_ticks(by_layer, names)
    by_layer.set(title="Its eigenvector, mean over steps", ylabel=_SHARE)


def draw_one(figure: SubFigure, result: Measurement) -> None:
    (ax,) = panels(figure)
    for value, weights in zip(result["eigenvalue"], result["weight"], strict=True):
        ax.plot(weights, marker="o", ms=3, label=f"λ = {value:.4g}")
    name_ticks(ax, result["layer"].tolist())
    ax.set(xlabel="Layer", ylabel=_SHARE)
    ax.legend()


PLOT = MetricPlot("Eigenvectors", draw, "The top eigenvector by layer", draw_one)
