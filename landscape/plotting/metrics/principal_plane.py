"""A path over its principal plane's contours, beside its real loss and the plane's."""

from matplotlib.figure import SubFigure

from landscape.plotting import MetricPlot
from landscape.plotting.axes import drawable
from landscape.plotting.checkpoint import loss_map, panels, statistics_note
from landscape.results.measurements import Measurement

_PATH = "#D55E00"


def draw_one(figure: SubFigure, result: Measurement) -> None:
    plane, losses = panels(figure, 2)
    loss_map(plane, result["grid_x"], result["grid_y"], result["loss"])
    x, y, (first, second) = result["path_x"], result["path_y"], result["explained"]
    plane.plot(x, y, color=_PATH, marker="o", ms=2.5, lw=1)
    plane.plot(x[-1], y[-1], "*", color=_PATH, mec="white", mew=0.5, ms=9)
    plane.set(xlabel=f"First component, {first:.1%}", ylabel=f"Second component, {second:.1%}")
    plane.set_title(f"{first + second:.1%} of the variance; the star is the end")
    steps = result["checkpoint"]
    losses.plot(steps, drawable(result["path_loss"]), color=_PATH, marker="o", ms=2.5, label="Real")
    losses.plot(steps, drawable(result["plane_loss"]), color="0.3", ls="--", label="On the plane")
    losses.set(xlabel="Checkpoint", ylabel="Loss", title=statistics_note(result))
    losses.legend()


PLOT = MetricPlot("PrincipalPlane", None, "A path on its principal plane", draw_one)
