"""The loss between two checkpoints, and the straight line that the barrier is measured from."""

from matplotlib.figure import SubFigure

from landscape.plotting import MetricPlot
from landscape.plotting.axes import drawable
from landscape.plotting.checkpoint import panels, statistics_note
from landscape.results.measurements import Measurement


def draw_one(figure: SubFigure, result: Measurement) -> None:
    (ax,) = panels(figure)
    loss = drawable(result["loss"])
    ax.plot(result["alpha"], loss, marker="o", ms=3)
    ax.plot([0, 1], loss[[0, -1]], color="0.5", ls="--", lw=0.8)
    ax.set(xlabel="From this checkpoint to the other", ylabel="Loss")
    ax.set_title(f"Barrier {result['barrier']:.3g}. {statistics_note(result)}")


PLOT = MetricPlot("Interpolation", None, "The loss between two checkpoints", draw_one)
