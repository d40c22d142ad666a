"""What every figure script shares: the sheet that it draws on, the marks, and each arm's look."""

from landscape.plotting.axes import log_scale
from landscape.plotting.distributions import fan, ridges
from landscape.plotting.marks import curves, lines, points
from landscape.plotting.metric_plot import MetricPlot
from landscape.plotting.script import Script
from landscape.plotting.sheet import Sheet

__all__ = [
    "MetricPlot",
    "Script",
    "Sheet",
    "curves",
    "fan",
    "lines",
    "log_scale",
    "points",
    "ridges",
]
