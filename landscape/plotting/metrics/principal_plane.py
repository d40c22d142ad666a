"""A path over its principal plane's contours, beside its real loss and the plane's."""

from collections.abc import Sequence

from landscape.plotting import MetricPlot
from landscape.plotting.axes import drawable
from landscape.plotting.canvas import Canvas, Entry, legend, statistics_note
from landscape.plotting.surfaces import height, loss_maps

_PATH = "#D55E00"


def draw_one(canvas: Canvas, entries: Sequence[Entry]) -> None:
    *planes, losses = canvas.panels(len(entries) + 1, surfaces=len(entries))
    results = [entry.result for entry in entries]
    scale = loss_maps(planes, [(each["grid_x"], each["grid_y"], each["loss"]) for each in results])
    for plane, entry, result in zip(planes, entries, results, strict=True):
        path, (first, second) = [result["path_x"], result["path_y"]], result["explained"]
        path += [height(result["plane_loss"], scale)] * (plane.name == "3d")
        plane.plot(*path, color=_PATH, marker="o", ms=2.5, lw=1)
        plane.plot(*(part[-1:] for part in path), "*", color=_PATH, mec="white", mew=0.5, ms=9)
        plane.set(xlabel=f"First component, {first:.1%}", ylabel=f"Second component, {second:.1%}")
        title = f"{first + second:.1%} of the variance; the star is the end"
        plane.set_title(f"{entry.label}\n{title}" if entry.label else title)
        entry, steps = entry if entry.label else entry._replace(colour=_PATH), result["checkpoint"]
        losses.plot(steps, drawable(result["path_loss"]), marker="o", ms=2.5, **entry.line("real"))
        losses.plot(steps, drawable(result["plane_loss"]), ls="--", **entry.line("on the plane"))
    losses.set(xlabel="Checkpoint", ylabel="Loss", title=statistics_note(entries))
    legend(losses)


PLOT = MetricPlot("PrincipalPlane", None, "A path on its principal plane", draw_one)
