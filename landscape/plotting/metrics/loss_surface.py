"""The loss along one or two directions."""

from matplotlib.figure import SubFigure

from landscape.plotting import MetricPlot
from landscape.plotting.axes import drawable
from landscape.plotting.checkpoint import loss_map, panels
from landscape.results.measurements import Measurement


def draw_one(figure: SubFigure, result: Measurement) -> None:
    (ax,) = panels(figure)
    extent = result.get("extent", 1)
    labels = [
        f"Along eigenvector {i + 1}, λ = {v:.3g}"
        for i, v in enumerate(result.get("eigenvalue", ()))
    ]
    labels = labels or ["x, in filter norms", "y, in filter norms"]
    if "y" in result:
        loss_map(ax, extent * result["x"], extent * result["y"], result["loss"])
        ax.set(xlabel=labels[0], ylabel=labels[1], aspect="equal")
    else:
        ax.plot(extent * result["x"], drawable(result["loss"]))
        ax.set(xlabel=labels[0], ylabel="Loss")


PLOT = MetricPlot("LossSurface", None, "The loss along random directions", draw_one)
